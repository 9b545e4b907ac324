# yaml-language-server: $schema=../.crux/schemas/prompts.json
schema: crux-prompts/v1

# A control is a prompt that any working engine gets right, even with a very small model.
# `negative` is a wrong reply, which proves that the oracle can fail.
# A reply that is cut off at `max_tokens` is no answer, so leave it room to end.
prompts:
  - id: capital
    verbs: [run, serve]
    control: true
    messages:
      - {role: user, content: "What is the capital of France?"}
    oracle: {type: contains, any: [Paris]}
    negative: The capital of France is Lyon.
    max_tokens: 256

  - id: recall
    verbs: [chat]
    control: true
    messages:
      - {role: user, content: "I have a dog named Biscuit."}
      - {role: user, content: "What is the name of my dog?"}
    oracle: {type: contains, any: [Biscuit]}
    negative: I do not know the name of your dog.
    max_tokens: 256
