"""Finding and loading a project, from a folder or a git commit."""
