"""`sources`: the pins of source weights, and the hub that they are held against."""
