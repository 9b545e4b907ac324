# The cases of the check `generated`. Do not edit them: `make generated` writes this file from the generators
# of `fuzz`, with a fixed seed and the built-in templates. No build runs it. Each name has a digest of its case.
schema: crux-echo-cases/v1

replies:
  - name: reply-a3d5d70b
    apis: [chat]
    says:
      reasoning: "\r\n<tool_Yesgogo\U000000a0"
      content: a🦉</think\nש
      calls: [{arguments: {ab: -9007199254740991, arguments: 4096, type: 9007199254740992}}]
    parameters: {ab: {type: [integer, "null"]}}
    split: [45, 59, 85, 226]
    framing: true
  - name: reply-2f7e1426
    apis: [chat]
    says: {calls: [{name: look, arguments: {max_n: -317499.470327}}]}
    sends:
      tools:
        - type: function
          function: {name: look, description: Finds out., parameters: {type: object, properties: {max_n: {description: Its value., type: number}}, required: []}}
    framing: true
  - name: reply-4873c519
    apis: [chat]
    says:
      content: "🦉"
      calls:
        - {name: look_up_all, arguments: {a: false, name: false}}
        - {name: F, arguments: {a: false, name: null}}
        - {name: look, arguments: {name: true}}
    parameters: {name: {anyOf: [{type: boolean}, {type: "null"}]}}
    limit: 71
  - name: reply-52d9777c
    apis: [chat]
    says: {content: "\U000000a0 fox"}
    sends: {stop: [f~, " fox", foé]}
    expects: {content: "\U000000a0"}
  - name: reply-acbcfe37
    apis: [chat]
    says:
      content: "\U0000200d"
      calls:
        - {name: look, arguments: {ab: two𝄞so, file-path: 78}}
        - {arguments: {ab: "{}", file-path: -658}}
    parameters: {ab: {anyOf: [{type: "null"}, {type: string}]}}
  - name: reply-c24615cb
    apis: [chat]
    says: {content: "two\n\n"}
    sends: {tools: true, stop: ["O\n", "\n\n"]}
    expects: {content: two}
  - name: reply-f7eddad0
    apis: [chat]
    says: {calls: [{name: look_up_all}, {arguments: {b: 2}}, {name: look}]}
    parameters: {b: {type: integer, minimum: 0, maximum: 10}}
    split: [1]
  - name: reply-f2f7eb9a
    apis: [chat]
    says: {reasoning: a  a, content: "7<para \"[&amp;"}
    sends: {tools: true, stop: [ar, 7<p]}
    expects: {}
  - name: reply-c83add76
    apis: [responses]
    says: {content: "</fu", calls: [{name: look_up_all, arguments: {b: []}}]}
    sends: {tool_choice: auto}
    parameters:
      b:
        type: array
        items: {type: object, properties: {name: {type: string}}, required: [name]}
    framing: true
  - name: reply-c4ea80bc
    apis: [messages]
    says:
      content: "</functi"
      calls: [{name: my-Server_read2, arguments: {file-path: 0.0, max_n: "```</fun"}}]
    parameters: {max_n: {type: string, enum: ["```</fun", "</functiososo"]}}
  - name: reply-34bedbf7
    apis: [ollama]
    says:
      reasoning: "#data: "
      content: "42"
      calls: [{arguments: {city: false, file-path: "7", max_n: {a: 4, b: true}}}]
    parameters:
      max_n: {type: object, properties: {a: {type: integer, enum: [4]}, b: {type: boolean}}, required: [a, b]}
    split: [13]

prompts:
  - name: prompt-2b59e128
    apis: [chat]
    sends:
      messages: [{role: user, content: "Golf1 7<pa\n\n"}, {role: user, content: Kilo1 7go}, {role: assistant, content: Lima1, tool_calls: [{id: call00001, type: function, function: {name: alfa1, arguments: "{\"mike1\": \"Papa1 \\n \\na\"}"}}]}, {role: tool, content: Xray1, tool_call_id: call00001}, {role: assistant, content: "Zulu1 \t  "}, {role: user, content: "𝄞 Alfa2"}]
      tools: [{type: function, function: {name: alfa1, description: "Echo1 \r\n", parameters: {type: object, properties: {}}}}]
  - name: prompt-cd67ee7e
    apis: [chat]
    sends:
      messages: [{role: developer, content: [{type: text, text: Alfa1}]}, {role: system, content: [{type: text, text: "Echo1 ["}, {type: text, text: Golf1}, {type: text, text: "東\n\n Kilo1"}]}, {role: user, content: "Lima1 ["}]
    stands_for:
      - {role: system, content: [{type: text, text: Alfa1}]}
      - {role: system, content: [{type: text, text: "Echo1 ["}, {type: text, text: Golf1}, {type: text, text: "東\n\n Kilo1"}]}
      - {role: user, content: "Lima1 ["}
  - name: prompt-19c5e36f
    apis: [chat]
    sends:
      messages:
        - {role: user, content: Papa1 <|i}
        - {role: assistant, content: [{type: text, text: Xray1 |<|im_startwo}], reasoning_content: Zulu1, reasoning: Zulu1}
        - {role: user, content: Alfa2}
      tools:
        - {type: function, function: {name: lima1, description: Mike1, parameters: {type: object, properties: {alfa1: {type: object, properties: {echo1: {type: [string, "null"], description: "Golf1 🦊7\U00002028"}}, required: [echo1], description: Kilo1}}}}}
  - name: prompt-db8dce28
    apis: [responses]
    sends:
      instructions: Alfa1
      messages: [{role: user, content: "\\n` Papa1"}]
      tools:
        - type: function
          function: {name: lima1, description: "\\n` Mike1", parameters: {type: object, properties: {echo1: {type: string, enum: ["Golf1 </function,42"], description: "Kilo1 \nYesso"}}, required: [echo1]}}
    stands_for: [{role: system, content: Alfa1}, {role: user, content: "\\n` Papa1"}]
  - name: prompt-b0830b41
    apis: [messages]
    sends:
      messages:
        - {role: system, content: [{type: text, text: Alfa1 ```}, {type: text, text: Echo1}]}
        - {role: system, content: Golf1}
        - {role: user, content: Alfa2}
      tools:
        - type: function
          function: {name: xray1, description: Zulu1, parameters: {type: object, properties: {kilo1: {type: object, properties: {lima1: {type: integer, description: "Mike1 [/INYes[/INST"}}, description: "Papa1   one[/INST"}}}}
  - name: prompt-effb5e46
    apis: [ollama]
    sends:
      messages: [{role: user, content: Mike1}, {role: user, content: Papa1}]
      tools:
        - type: function
          function:
            name: kilo1
            description: Lima1 42\é
            parameters: {type: object, properties: {alfa1_B: {type: object, properties: {echo1: {type: string, enum: [Golf1]}}, required: [echo1]}}, required: [alfa1_B]}

schemas:
  - name: schema-e460661a
    apis: [chat]
    schema:
      anyOf:
        - {type: string, enum: ["<tool_call`[", "<think"]}
        - {type: integer, minimum: 963, maximum: 985}
    valid: ["<think", 963, 964]
    invalid: ["<tool_call`[a"]
  - name: schema-eb988dfa
    apis: [chat]
    schema:
      "$ref": "#/$defs/a-b"
      "$defs":
        a-b:
          type: object
          properties: {a: {type: [number, "null"]}, b: {"$ref": "#/$defs/a-b"}}
          required: [a]
    valid: [{a: 25.771}]
  - name: schema-bb7b6b7f
    apis: [chat]
    schema:
      type: [array, "null"]
      items: {type: integer, exclusiveMaximum: 1356, not: {const: -1796449}}
      minItems: 0
      maxItems: 0
    valid: [[], null]
  - name: schema-208ef8ca
    apis: [responses]
    schema:
      type: object
      properties: {a: {type: boolean}}
      additionalProperties: false
      minProperties: 1
    valid: [{a: true}]
    invalid: [{}, {a: true, z: 1}]
  - name: schema-7db2a83f
    apis: [ollama]
    schema: {type: string, pattern: "^[^a]?.*$", if: {const: a0éé.}, then: {const: 0éé.}}
    valid: [0éé., 0é., 0éa., 0éé..]

rolls:
  - name: roll-2abf5f21
    apis: [chat]
    sends: {stream: true, logprobs: true, top_logprobs: 5, seed: 0, temperature: 1.75}
  - name: roll-78cadf8b
    apis: [chat]
    sends: {logit_bias: {"257": -100, "258": -1.87, "260": 2.2}, temperature: 0, top_k: 5}
  - name: roll-4363cf89
    apis: [chat]
    sends: {min_p: 0.58, presence_penalty: -2, "n": 2}
  - name: roll-674c62b5
    apis: [chat]
    sends: {stream: true, temperature: 1.14, top_p: 0.76, presence_penalty: 1.28}
  - name: roll-c8f73f50
    apis: [completions]
    sends: {top_p: 1, stream: true, frequency_penalty: 0.5}
  - name: roll-93b2ee50
    apis: [messages]
    sends: {temperature: 1}
  - name: roll-a5a1d2f6
    apis: [ollama]
    sends: {stream: true, min_p: 0}

sequences:
  - name: sequence-58cce06c
    apis: [chat]
    steps:
      - {ask: a27 6}
      - {send: a27 6, with: {logit_bias: {"113": 100}}}
      - {send: a27 6, with: {grammar: "root ::= \"q\"+"}}
      - {ask: a@512 2}
      - {others: 4}
      - {ask: a27 6 d3 7 e36}
      - {ask: a@512 2 / c1 0 f200}
  - name: sequence-9acfa39f
    apis: [chat]
    steps:
      - {ask: b@65 2}
      - send: b@65 c256 6
        with:
          response_format: {type: json_schema, json_schema: {name: a, schema: {type: none such}}}
      - {send: b@65 c1 1, with: {temperature: 2}}
  - name: sequence-b019faf3
    apis: [chat]
    steps:
      - {ask: a@128 5 f6}
      - {send: a@128 d1 0 e17 5 f6, with: {temperature: hot}}
      - {ask: a@128 6 f6}
      - {leave: a100 4}
      - {send: a42 3, with: {stop: [d, e, o, "y"]}}
      - {ask: a39 9 e17, "n": 3}
