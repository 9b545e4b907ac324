"""The tiny models that embed and rerank, and the texts that encoders are asked about."""
