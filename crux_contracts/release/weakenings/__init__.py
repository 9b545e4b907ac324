"""The ways in which one release asks for less than another."""
