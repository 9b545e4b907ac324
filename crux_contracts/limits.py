"""Bounds on input, set well above real use. Past one, the refusal names it."""

MAX_FILE_BYTES = 256 << 20
MAX_NESTING = 64
MAX_ALIAS_NODES = 100_000
MAX_CELLS = 1_000_000
MAX_ENGINE_OUTPUT_BYTES = 16 << 20
MAX_PATTERN_SECONDS = 2.0
