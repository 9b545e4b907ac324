# my-checks/my_checks.py
from crux_contracts.plugin import RIGHT, ServerCheck, edited


class ContentParts(ServerCheck):
    """A message given as a list of parts reaches the model as the same text does."""

    question: str = "What is the capital of France?"  # an option, with its default

    def run(self, client):
        plain = client.chat(self.question)
        parts = client.chat([{"role": "user", "content": [{"type": "text", "text": self.question}]}])
        if plain.prompt_tokens is None:
            return plain.cannot_tell("the server does not count prompt tokens")
        if parts.prompt_tokens != plain.prompt_tokens:
            return parts.wrong(f"it read {parts.prompt_tokens} tokens, and not {plain.prompt_tokens}")
        return RIGHT

    def counterexamples(self, good):
        return {"parts-dropped": edited(good, lambda reply: reply.number == 1, usage={"prompt_tokens": 1})}
