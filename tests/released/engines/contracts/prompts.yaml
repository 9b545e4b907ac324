schema: crux-prompts/v1
prompts:
  - id: planet
    verbs: [serve]
    messages:
      - {role: system, content: You are a helpful assistant.}
      - {role: user, content: What is the largest planet in the solar system? Answer in one sentence.}
    oracle: {type: contains, any: [Jupiter]}
    control: true
    negative: The largest planet is Saturn.
  - id: tagged
    verbs: [serve]
    messages: [{role: user, content: "Repeat this exactly: <answer>4</answer>"}]
    oracle: {type: answer, expect: "4", normalize: int}
    max_tokens: 48
  - id: lines
    verbs: [serve]
    messages: [{role: user, content: "Write the word red between <answer> and </answer>."}]
    oracle: {type: structure, lines: [red]}
    max_tokens: 48
  - id: add
    verbs: [serve]
    messages: [{role: user, content: "Write a Python function add(a, b) that returns a + b. Reply with one code block only."}]
    oracle: {type: code_tests, entry: add, tests: "assert add(2, 3) == 5"}
  - id: recall
    verbs: [chat]
    messages:
      - {role: user, content: My name is Biscuit. Hello!}
      - {role: user, content: "What is my name? Put it between <answer> and </answer>."}
    oracle: {type: state_recall, expect: Biscuit}
    max_tokens: 64
texts:
  accents: naïve café
