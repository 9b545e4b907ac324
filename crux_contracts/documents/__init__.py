"""Bytes to data with positions and limits, and YAML edits that keep comments."""
