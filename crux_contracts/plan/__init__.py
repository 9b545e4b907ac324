"""The cells that a release owes."""
