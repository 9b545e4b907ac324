"""The structure of each document, one file a format."""
