"""Manifests as pure functions of the surface and the docs."""
