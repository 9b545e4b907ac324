# yaml-language-server: $schema=../.crux/schemas/prompts.json
schema: crux-prompts/v1

# A control is a prompt that any working engine gets right, even with a very small model.
# The `oracle` says which replies are right. `negative` is a wrong one, which the oracle must reject.
# `contains` knows no grammar, so `none` lists what would undo the answer, and the tokens that end a turn.
# A reply that is cut off at `max_tokens` does not pass, so leave it room to end.
prompts:
  - id: capital
    verbs: [run, serve]
    control: true
    messages:
      - {role: user, content: "What is the capital of Japan? Answer in one word."}
    oracle:
      type: contains
      any: [Tokyo]
      none: [not, Not, NOT, never, Never, no longer, "'t", "\u2019t", Kyoto, Osaka, "<|", </s>, <end_of_turn>, "[INST]"]
      whole_words: true
    negative: The capital of Japan is Kyoto.
    max_tokens: 256

  - id: recall
    verbs: [chat]
    control: true
    messages:
      - {role: user, content: "My name is Biscuit. Hello!"}
      - {role: user, content: "What is my name?"}
    oracle:
      type: contains
      any: [Biscuit]
      none: [not Biscuit, Not Biscuit, "'t Biscuit", "\u2019t Biscuit", Biscuit is not, Biscuit isn, not know your name,
             "'t know your name", "\u2019t know your name", "<|", </s>, <end_of_turn>, "[INST]"]
      whole_words: true
    negative: I do not know your name.
    max_tokens: 256
