"""The gate in git: tags, hooks, comparisons and the self-test."""
