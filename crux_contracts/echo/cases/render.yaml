schema: crux-echo-cases/v1
# No text may be part of another in the same case, or of a template.
prompts:
  - name: user
    sends: {messages: [{role: user, content: Alfa asks.}]}
  - name: system
    every_api: true
    sends: {messages: [{role: system, content: Bravo rules.}, {role: user, content: Alfa asks.}]}
  - name: developer
    apis: [chat, responses]
    sends: {messages: [{role: developer, content: Bravo rules.}, {role: user, content: Alfa asks.}]}
    stands_for: [{role: system, content: Bravo rules.}, {role: user, content: Alfa asks.}]
  - name: two-systems
    sends:
      messages:
        - {role: system, content: Bravo rules.}
        - {role: system, content: Kilo rules too.}
        - {role: user, content: Alfa asks.}
  - name: instructions
    apis: [responses]
    sends: {instructions: Bravo rules., messages: [{role: user, content: Alfa asks.}]}
    stands_for: [{role: system, content: Bravo rules.}, {role: user, content: Alfa asks.}]
  - name: turns
    every_api: true
    sends:
      messages:
        - {role: user, content: "Alfa é 日本 🦊 {{ x }}"}
        - {role: assistant, content: "Delta  says\n\t\"so\" \\n <b>&"}
        - {role: user, content: Golf asks.}
        - {role: assistant, content: Hotel says.}
        - {role: user, content: India asks.}
  - name: two-users
    sends: {messages: [{role: user, content: Alfa asks.}, {role: user, content: Golf asks.}]}
  - name: parts
    every_api: true
    sends:
      messages:
        - {role: system, content: [{type: text, text: Bravo rules.}, {type: text, text: Kilo too.}]}
        - {role: user, content: [{type: text, text: Alfa asks.}, {type: text, text: Lima too.}]}
        - {role: assistant, content: [{type: text, text: Delta says.}, {type: text, text: Mike too.}]}
        - {role: user, content: Golf asks.}
  - name: user-parts
    sends:
      messages:
        - role: user
          content: [{type: text, text: Alfa asks.}, {type: text, text: Lima too.}, {type: text, text: Golf too.}]
  - name: tools
    every_api: true
    sends:
      messages: [{role: user, content: Alfa asks.}]
      tools:
        - &tango
          type: function
          function:
            name: tango
            description: Finds Oscar.
            parameters:
              type: object
              properties: {papa: {type: string, description: Of Québec.}}
              required: [papa]
        - type: function
          function:
            name: victor
            description: Finds Zulu.
            parameters:
              type: object
              properties: {xray: {type: object, description: Of Lima., properties: {golf: {type: string, enum: [yankee]}}}}
              required: []
  - name: call-and-result
    sends:
      tools: [*tango]
      messages:
        - {role: user, content: Alfa asks.}
        - role: assistant
          tool_calls:
            - &first {id: call00001, type: function, function: {name: tango, arguments: '{"papa": "Romeo \"é\" x"}'}}
        - &result {role: tool, tool_call_id: call00001, content: Sierra came.}
        - {role: assistant, content: Hotel says.}
        - {role: user, content: Golf asks.}
  - name: text-and-two-calls
    every_api: true
    sends:
      tools: [{type: function, function: {name: tango, description: Finds., parameters: {type: object, properties: {}}}}]
      messages:
        - {role: user, content: Alfa asks.}
        - role: assistant
          content: Delta says.
          tool_calls:
            - *first
            - {id: call00002, type: function, function: {name: whiskey, arguments: '{"zulu": {"n": [70419]}}'}}
        - *result
        - {role: tool, tool_call_id: call00002, content: [{type: text, text: Kilo came.}, {type: text, text: Mike too.}]}
  - name: reasoning
    every_api: true
    sends:
      tools: [*tango]
      messages:
        - {role: user, content: Alfa asks.}
        - {role: assistant, reasoning_content: Foxtrot thinks., reasoning: Foxtrot thinks., tool_calls: [*first]}
        - *result
  - name: thinking-on
    apis: [chat]
    sends: {chat_template_kwargs: {enable_thinking: true}, messages: [{role: user, content: Alfa asks.}]}
  - name: thinking-off
    apis: [chat]
    sends: {chat_template_kwargs: {enable_thinking: false}, messages: [{role: user, content: Alfa asks.}]}
