"""One file for each section of a file of cases. Only these and fuzz/generating.py import Hypothesis."""
