"""Each manifest: how it is derived from the surface and the documents, and how it is checked."""
