"""Tiny models with random weights: making them, and running an engine on one beside its reference."""
