"""Trying a program and writing a project for it: `check`, `init` and `doctor`."""
