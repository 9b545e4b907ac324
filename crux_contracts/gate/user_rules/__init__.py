"""A project's own shapes and schemas: read, vetted and applied."""
