"""Verdicts as pure functions of observations."""
