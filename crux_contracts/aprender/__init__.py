"""All that is particular to paiml/aprender: its formats, and the gate of a checkout with no `crux.yaml`."""
