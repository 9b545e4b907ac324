"""How close two engines' numbers are: logits, drift, thresholds, calibration and records."""
