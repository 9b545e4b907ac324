schema: crux-echo-cases/v1
# The simplest come first, since a report shows the first case of each cause.
replies:
  - {name: text, bytewise: false, every_api: true, says: {content: Hello there.}}
  - {name: text-beside-tools, bytewise: false, says: {content: Hello there.}, sends: {tools: true}}
  - {name: reasoning, every_api: true, says: {reasoning: Let me see., content: It is so.}}
  - {name: call, bytewise: false, every_api: true, says: {calls: [{arguments: {city: Oslo}}]}}

  # Text that looks like the start of something else
  - {name: text-ends-like-a-tag, every_api: true, says: {content: so a <}, sends: {tools: true}}
  - {name: text-ends-like-a-list, says: {content: "see x["}, sends: {tools: true}}
  - {name: text-with-braces, says: {content: "int main() { return 0; }"}, sends: {tools: true}}
  - {name: text-with-markup, says: {content: "x <y, <t> [b]\n\n```\n  é 🦊\n```\nok"}, sends: {tools: true}}
  - {name: text-is-json, bytewise: false, says: {content: '{"a": [1]}'}}
  - {name: text-quotes-a-call, says: {content: "Write {call_start} first."}, sends: {tools: true}}
  - {name: text-quotes-reasoning, says: {content: "Put {reasoning_start} and {reasoning_end} in."}}
  - {name: text-quotes-the-end, says: {content: "Then {end_token} comes."}}

  - name: reasoning-beside-tools
    bytewise: false
    says: {reasoning: Let me see., content: It is so.}
    sends: {tools: true}
  - {name: reasoning-awkward, says: {reasoning: "1 < 2\n\n  {é} </t 🦊 <", content: "<b>Yes</b>"}}
  - name: reasoning-quotes-a-call
    says: {reasoning: "Is {call_start} needed? No.", content: It is so.}
    sends: {tools: true}

  # Several parts in one message
  - {name: text-and-call, bytewise: false, says: {content: I will look., calls: [{arguments: {city: Oslo}}]}}
  - {name: reasoning-and-call, bytewise: false, says: {reasoning: Let me see., calls: [{arguments: {city: Oslo}}]}}
  - name: reasoning-text-and-call
    bytewise: false
    every_api: true
    says: {reasoning: Let me see., content: I will look., calls: [{arguments: {a: [é🦊]}}]}
  - name: two-calls
    bytewise: false
    every_api: true
    says: {calls: [{arguments: {city: Oslo}}, {name: ask, arguments: {day: 2}}]}
  - name: repeated-calls
    bytewise: false
    says: {calls: [{arguments: {n: 1}}, {arguments: {n: 1}}, {arguments: {n: 2}}]}
  - {name: name-begins-the-next, says: {calls: [{name: look_up}, {name: look_up_all}]}}
  - {name: name-begins-the-last, bytewise: false, says: {calls: [{name: look_up_all}, {name: look_up}]}}
  - name: odd-names
    bytewise: false
    says: {calls: [{name: my-Server_read2, arguments: {file-path: a, name: b, arguments: c}}]}

  # Arguments
  - {name: no-arguments, bytewise: false, every_api: true, says: {calls: [{name: look_up}]}}
  - name: optional-arguments
    bytewise: false
    says: {calls: [{arguments: {b: x}}]}
    sends:
      tools:
        - type: function
          function:
            name: look_up
            description: Finds out.
            parameters:
              type: object
              properties:
                a: {type: string, description: Its value.}
                b: {type: string, description: Its value.}
                c: {type: integer, description: Its value.}
              required: []
  - {name: numbers, says: {calls: [{arguments: {a: -3, b: 0.25, c: 0, d: -0.5}}]}}
  - {name: big-integer, bytewise: false, every_api: true, says: {calls: [{arguments: {n: 9007199254740993}}]}}
  - {name: long-fraction, bytewise: false, says: {calls: [{arguments: {x: 59.9138688123}}]}}
  - {name: exponent, bytewise: false, says: {calls: [{arguments: {x: 1.0e-5}}]}}
  - {name: booleans, bytewise: false, says: {calls: [{arguments: {a: true, b: false}}]}}
  - name: integer-or-null
    bytewise: false
    says: {calls: [{arguments: {a: null, b: 5}}]}
    parameters: {a: {type: [integer, "null"]}, b: {type: [integer, "null"]}}
  - name: string-or-null
    bytewise: false
    says: {calls: [{arguments: {a: null, b: x}}]}
    parameters: {a: {type: [string, "null"]}, b: {type: [string, "null"]}}
  - name: any-of
    bytewise: false
    says: {calls: [{arguments: {a: 5, b: x, c: null}}]}
    parameters:
      a: {anyOf: [{type: integer}, {type: "null"}]}
      b: {anyOf: [{type: string}, {type: "null"}]}
      c: {anyOf: [{type: integer}, {type: "null"}]}
  - name: enums
    bytewise: false
    says: {calls: [{arguments: {a: "10", b: 2}}]}
    parameters: {a: {type: string, enum: ["1", "10"]}, b: {type: integer, enum: [1, 2]}}
  - name: strings-like-values
    bytewise: false
    says: {calls: [{arguments: {a: "42", b: "true", c: "null", d: "[1]", e: "007"}}]}
  - {name: string-is-json, bytewise: false, says: {calls: [{arguments: {a: '{"x": 1}', b: '"q"'}}]}}
  - {name: nested, bytewise: false, says: {calls: [{arguments: {a: {b: [1, 2], c: {d: e}}, f: [{g: h}]}}]}}
  - {name: empty-values, bytewise: false, says: {calls: [{arguments: {a: "", b: [], c: {}}}]}}
  - {name: line-breaks, says: {calls: [{arguments: {code: "def f():\n\treturn 1\r\n\nf()"}}]}}
  - {name: outer-spaces, says: {calls: [{arguments: {a: "    x ", b: "y\n", c: "\nz"}}]}}
  - {name: quotes, says: {calls: [{arguments: {a: 'say "hi", it''s C:\new\u0041\'}}]}}
  - {name: brackets, bytewise: false, says: {calls: [{arguments: {a: "if (x) { y[0]", b: "}, z)]"}}]}}
  - {name: not-ascii, says: {calls: [{arguments: {a: Grüße 日本 🦊}}]}}
  - {name: markup, bytewise: false, says: {calls: [{arguments: {a: "<p>1 < 2 &amp; 3 & 4</p>"}}]}}
  - {name: argument-quotes-reasoning, bytewise: false, says: {calls: [{arguments: {a: "a {reasoning_start} b {reasoning_end} c"}}]}}
  - {name: argument-quotes-a-call, says: {calls: [{arguments: {a: "a {call_end} b c d e f g h"}}]}}

  # tool_choice
  - name: required
    bytewise: false
    says: {calls: [{arguments: {city: Oslo}}]}
    sends: {tool_choice: required}
  - name: required-after-reasoning
    bytewise: false
    says: {reasoning: Let me see., calls: [{arguments: {city: Oslo}}]}
    sends: {tool_choice: required}
  - name: named
    bytewise: false
    says: {calls: [{arguments: {city: Oslo}}]}
    sends: {tool_choice: {type: function, function: {name: look_up}}}
  - name: none
    bytewise: false
    says: {content: Hello there.}
    sends: {tools: true, tool_choice: none}
