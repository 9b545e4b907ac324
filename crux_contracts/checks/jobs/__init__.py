"""Verbs that are judged by what they did. docs/jobs.md says how a project declares them."""
