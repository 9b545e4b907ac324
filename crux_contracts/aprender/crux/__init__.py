"""CRUX, aprender's comparison of apr with other engines: its records, judged again from their answers."""
