schema: crux-prompts/v1
prompts:
  - id: capital
    verbs: [run, serve]
    control: true
    messages: [{role: user, content: "What is the capital of Japan? Answer in one word."}]
    oracle: {type: contains, any: [Tokyo], none: [not]}
    negative: Kyoto
  - id: recall
    verbs: [chat]
    control: true
    messages: [{role: user, content: My name is Biscuit. Hello!}, {role: user, content: "What is my name?"}]
    oracle: {type: contains, any: [Biscuit]}
    negative: I do not know.
