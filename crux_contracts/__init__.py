"""A release gate for LLM inference programs. The Python interface is `crux_contracts.api`."""

__version__ = "0.1.0"
