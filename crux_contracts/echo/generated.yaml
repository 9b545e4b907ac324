# The cases of the check `generated`. Do not edit them: `make generated` writes this file from the generators
# of `fuzz`, with a fixed seed and the built-in templates. No build runs it. A name holds its case's digest.
schema: crux-echo-cases/v1

replies:
  - name: reply-a6b0bef5
    apis: [chat]
    says: {content: "|'", calls: [{name: look_up_all, arguments: {ab: null, city: true}}]}
    sends: {stop: ["|'é", "|'"]}
    parameters: {ab: {type: [string, "null"]}}
    expects: {}
    framing: true
  - name: reply-309220e4
    apis: [chat]
    says: {content: go7}
    split: [1]
    limit: 1
    framing: true
  - name: reply-69173d28
    apis: [chat]
    says: {reasoning: 東\n</t🦉, content: 東\n</t🦉}
  - name: reply-1f1adc94
    apis: [chat]
    says: {reasoning: " foxgogogo", content: " fourYestwo7"}
    split: [6, 12]
  - name: reply-a53044cf
    apis: [chat]
    says:
      content: "so go one two three four 7 42 Yes a b \n, threego so go one two three four 7 42 Yes a b }, threego."
    split: [34, 60, 84]
  - name: reply-231a600e
    apis: [chat]
    says: {content: "42</sdata: 🦉.<"}
    sends: {stop: [" 🦉.", dat]}
    expects: {content: 42</s}
  - name: reply-42482c8e
    apis: [chat]
    says:
      reasoning: " twoabgof(x)\n["
      calls: [{name: ask, arguments: {a: 2586, arguments: " there", type: 1303780}}]
    parameters:
      arguments: {anyOf: [{type: string}, {type: "null"}]}
      type: {anyOf: [{type: integer}, {type: boolean}]}
  - name: reply-1e5035a2
    apis: [chat]
    says: {content: "<"}
    sends: {tools: true, stop: ["<"]}
    expects: {}
  - name: reply-6e06907c
    apis: [responses]
    says:
      calls:
        - {name: F, arguments: {b: true}}
        - {name: ask, arguments: {b: false}}
        - {arguments: {b: true}}
    sends: {tool_choice: required}
    split: [18, 42, 43, 57]
    framing: true
  - name: reply-bd50ac14
    apis: [messages]
    says: {reasoning: one then three, content: 東 fourtwoYes}
    sends: {stop: [URT, " FOU", woY]}
    expects: {content: 東 fourt}
  - name: reply-766fe518
    apis: [ollama]
    says:
      content: " three four42 three\U000000a0\U000000a0"
      calls: [{name: function, arguments: {type: true}}, {name: look, arguments: {type: true}}]
    sends: {stop: [hree~]}
    parameters: {type: {type: [boolean, integer]}}
    framing: true

prompts:
  - name: prompt-68b9ff0a
    apis: [chat]
    sends:
      messages: [{role: system, content: Alfa1}, {role: developer, content: Echo1 🦊}, {role: user, content: Golf1 </th</t}, {role: assistant, content: Kilo1}, {role: user, content: Lima1}]
    stands_for:
      - {role: system, content: Alfa1}
      - {role: system, content: Echo1 🦊}
      - {role: user, content: Golf1 </th</t}
      - {role: assistant, content: Kilo1}
      - {role: user, content: Lima1}
  - name: prompt-b670fb5e
    apis: [chat]
    sends:
      messages:
        - {role: developer, content: [{type: text, text: Alfa1}, {type: text, text: "Echo1 \U000000a0"}, {type: text, text: Golf1 gotwo`}]}
        - {role: user, content: Kilo1 go}
    stands_for:
      - role: system
        content: [{type: text, text: Alfa1}, {type: text, text: "Echo1 \U000000a0"}, {type: text, text: Golf1 gotwo`}]
      - {role: user, content: Kilo1 go}
  - name: prompt-01a2f9be
    apis: [chat]
    sends:
      messages:
        - {role: user, content: Golf1}
        - {role: assistant, tool_calls: [{id: call00001, type: function, function: {name: alfa1_B, arguments: "{\"lima1\": \"Mike1 \\\"a\"}"}}, {id: call00002, type: function, function: {name: kilo1, arguments: "{}"}}]}
        - {role: tool, content: Papa1, tool_call_id: call00001}
        - {role: tool, content: "Xray1 \n\n", tool_call_id: call00002}
      tools:
        - {type: function, function: {name: alfa1_B, description: Echo1 ab, parameters: {type: object, properties: {}}}}
  - name: prompt-f8dbee82
    apis: [responses]
    sends:
      instructions: Alfa1
      messages: [{role: user, content: "Echo1 \r\n["}, {role: user, content: [{type: text, text: Golf1 é東|}, {type: text, text: Kilo1 ab}]}]
    stands_for:
      - {role: system, content: Alfa1}
      - {role: user, content: "Echo1 \r\n["}
      - {role: user, content: [{type: text, text: Golf1 é東|}, {type: text, text: Kilo1 ab}]}
  - name: prompt-f650417c
    apis: [messages]
    sends:
      messages: [{role: user, content: Xray1}]
      tools:
        - type: function
          function: {name: kilo1, description: "Lima1 go  ", parameters: {type: object, properties: {alfa1: {type: object, properties: {echo1: {type: [string, "null"]}}, required: [echo1]}, golf1: {type: string, pattern: "^a+$"}}, required: [alfa1], additionalProperties: false}}
        - type: function
          function: {name: mike1-b, description: "Papa1 [", parameters: {type: object, properties: {}}}
  - name: prompt-7b5865c1
    apis: [ollama]
    sends:
      messages: [{role: system, content: Alfa1}, {role: system, content: [{type: text, text: Echo1}, {type: text, text: Golf1}, {type: text, text: "Kilo1 ]🦊\\u00e9"}]}, {role: user, content: Lima1}, {role: assistant, content: "Mike1  "}, {role: system, content: [{type: text, text: Papa1}, {type: text, text: Xray1}]}, {role: user, content: Zulu1}, {role: assistant, content: "(\\u00e9\n\n Alfa2"}, {role: user, content: Echo2}]

schemas:
  - name: schema-1b61f921
    apis: [chat]
    schema: {type: string, enum: ["<f🦊", " é", ababé]}
    valid: [" é"]
    invalid: ["<f🦊a", "<f", "<F🦊"]
  - name: schema-647f20e2
    apis: [chat]
    schema: {type: [object, "null"], properties: {c: {type: integer, minimum: 1}}, required: [c]}
    valid: [null, {c: 1}, {c: 2}, {c: 5}]
    invalid: [{}]
  - name: schema-7541f5ab
    apis: [chat]
    schema:
      type: array
      prefixItems: [{type: integer, exclusiveMinimum: 0.5, exclusiveMaximum: 3.5}]
      minItems: 1
      maxItems: 1
    valid: [[1], [3]]
    invalid: [[0], [-1], [4], []]
  - name: schema-edc3691d
    apis: [responses]
    schema: {anyOf: [{const: "</to"}, {type: number, minimum: 283, exclusiveMaximum: 285}]}
    valid: ["</to", 283.25, 284.75]
    invalid: ["</toa", "</TO", 285, 285.25]
  - name: schema-41b52d06
    apis: [ollama]
    schema: {const: " é"}
    valid: [" é"]
    invalid: [" ", " É"]

rolls:
  - name: roll-5b12fc94
    apis: [chat]
    sends: {presence_penalty: 1, temperature: 0.5, repeat_penalty: 1.84, min_p: 1, stream: true}
  - name: roll-0dcd3beb
    apis: [chat]
    sends: {repeat_penalty: 1, temperature: 0, top_logprobs: 1, logprobs: true, seed: 0}
  - name: roll-1e69a1c9
    apis: [chat]
    sends: {logit_bias: {"258": -100, "260": -1.86}, presence_penalty: -2, frequency_penalty: 0.5}
  - name: roll-0c9300f7
    apis: [chat]
    sends: {seed: 2147483647, temperature: 1e-06, top_p: 0.01, "n": 3}
  - name: roll-c4078ec5
    apis: [completions]
    sends: {temperature: 1.42, presence_penalty: 0.5, min_p: 0.5}
  - name: roll-4f9215b8
    apis: [messages]
    sends: {top_p: 0, temperature: 0.5, top_k: 1}
  - name: roll-8463e7a2
    apis: [ollama]
    sends: {frequency_penalty: 2, temperature: 1, top_p: 0}

sequences:
  - name: sequence-51e6a32e
    apis: [chat]
    steps:
      - {ask: b39 6 e10}
      - {together: [b39 6 e10, b39 6 e10, b39 6 e10]}
      - {ask: b39 6 e10 / c34 7 e21}
      - {ask: b39 6 e10 / c34 7 e21 / d18 4}
      - {leave: b@126 9 e22}
      - {others: 4}
      - {ask: b39 1 e10}
  - name: sequence-8f4b2e2c
    apis: [chat]
    steps:
      - {ask: a@126 4 e1}
      - {leave: a@126 4 e1}
      - {together: [a@126 4 e1, a@126 4 e1]}
      - {leave: b1 1 e1}
      - {send: a@126 4 e1, with: {temperature: 2}}
      - {leave: a@126 c1 1}
  - name: sequence-85e9a696
    apis: [chat]
    steps:
      - {ask: a15 8}
      - {ask: a15 9, "n": 2}
      - {ask: a9 9, "n": 2}
      - {send: a15 8, with: {logit_bias: {"113": 100}}}
      - {ask: b8 8 f29, "n": 2}
      - {send: a10 0, with: {temperature: hot}}
