"""Edits to YAML that keep its comments and its layout."""
