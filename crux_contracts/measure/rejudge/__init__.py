"""`judge FILE`, for each kind of file that it takes."""
