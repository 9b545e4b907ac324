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
