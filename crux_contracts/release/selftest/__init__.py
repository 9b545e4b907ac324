"""Proves that the gate can fail: one damage at a time, to a copy of the project that is held in memory."""
