"""The built-in oracles, one to a file. They load through entry points, as other people's do."""
