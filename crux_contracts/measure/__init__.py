"""Running the owed cells and storing their receipts."""
