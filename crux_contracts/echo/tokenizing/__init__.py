"""Models that carry a tokenizer, and the texts on which a server must agree with it."""
