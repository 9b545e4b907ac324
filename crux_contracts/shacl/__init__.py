"""Running SHACL shapes on facts, with proof that each constraint can fail."""
