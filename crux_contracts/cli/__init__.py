"""One file a command; the only layer that prints or exits."""
