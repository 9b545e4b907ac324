"""The gate in upstream's layout, which is what a checkout without `crux.yaml` is read as."""
