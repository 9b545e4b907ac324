schema: crux-prompts/v1

prompts:
  - id: planet
    verbs: [run, serve]
    messages:
      - {role: user, content: What is the largest planet in the solar system? Answer in one sentence.}
    oracle: {type: contains, any: [Jupiter]}
    control: true
    negative: The largest planet is Saturn.

  - id: capital
    verbs: [run]
    messages:
      - {role: user, content: "What is the capital of France?"}
    oracle: {type: contains, any: [Paris]}
    control: true
    negative: The capital of France is Lyon.

  - id: recall
    verbs: [chat]
    messages:
      - {role: user, content: My name is Biscuit. Hello!}
      - {role: user, content: What is my name?}
    oracle: {type: contains, any: [Biscuit]}
    control: true
    negative: I do not know your name.
    max_tokens: 256

  - id: add
    verbs: [code]
    messages:
      - role: user
        content: Write a Python function add(a, b) that returns the sum of a and b. Put it in a ```python code block
    oracle:
      type: code_tests
      entry: add
      tests: |
        assert add(2, 3) == 5
        assert add(-4, 4) == 0
    control: true
    negative: |
      ```python
      def add(a, b):
          return a - b
      ```
    max_tokens: 256

texts:
  contraction: I don't think it's 12345.
  backslashes: C:\new\table
  accents: "naïve café, 東京 🙂"
