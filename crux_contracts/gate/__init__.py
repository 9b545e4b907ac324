"""From a project's evidence to its verdict."""
