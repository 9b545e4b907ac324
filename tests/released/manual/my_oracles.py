# my-oracles/my_oracles.py
from crux_contracts.plugin import RIGHT, Oracle, wrong


class Brief(Oracle):
    """The reply has at most `words` words."""

    words: int

    def judge(self, reply, seen):
        count = len(reply.split())
        return RIGHT if count <= self.words else wrong(f"it has {count} words")

    def counterexample(self):
        return " ".join(f"word{number}" for number in range(self.words + 1))
