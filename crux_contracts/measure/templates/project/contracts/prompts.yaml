# yaml-language-server: $schema=../.crux/schemas/prompts.json
schema: crux-prompts/v1

# A control is a prompt that any working engine gets right, even with a very small model.
# The `oracle` says which replies are right. `negative` is a wrong one, which the oracle must reject.
# A reply that is cut off at `max_tokens` does not pass, so leave it room to end.
prompts:
  - id: capital
    verbs: [run, serve]
    control: true
    messages:
      - {role: user, content: "What is the capital of Japan? Answer in one word."}
    oracle: {type: contains, any: [Tokyo]}
    negative: The capital of Japan is Kyoto.
    max_tokens: 256

  - id: recall
    verbs: [chat]
    control: true
    messages:
      - {role: user, content: "My name is Biscuit. Hello!"}
      - {role: user, content: "What is my name?"}
    oracle: {type: contains, any: [Biscuit]}
    negative: I do not know your name.
    max_tokens: 256
