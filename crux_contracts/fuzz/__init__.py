"""`fuzz`: generated cases, tried on a server and shrunk when they fail."""
