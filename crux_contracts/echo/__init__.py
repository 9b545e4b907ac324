"""The echo model: a one-layer Llama that says what a test dictates. docs/echo.md explains it."""
