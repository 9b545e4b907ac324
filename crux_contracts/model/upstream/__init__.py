"""Formats of paiml/aprender that we read and never write."""
