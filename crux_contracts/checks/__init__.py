"""The built-in checks, one to a file. They load through entry points, as other people's do."""
