"""Facts about a project, and the shapes that decide on them."""
