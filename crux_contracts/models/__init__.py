"""Making tiny models with random weights."""
