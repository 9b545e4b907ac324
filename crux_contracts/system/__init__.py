"""Processes, pseudo-terminals, git, locks and atomic writes."""
