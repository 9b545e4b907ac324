schema: crux-echo-cases/v1
# Each invalid value only just breaks the keyword that its case is named for.
schemas:
  - {name: type-integer, every_api: true, schema: {type: integer}, valid: [-12], invalid: [1.5, "1"]}
  - {name: type-number, schema: {type: number}, valid: [-0.25, 3], invalid: ["1"]}
  - {name: type-number-exponent, schema: {type: number}, valid: [1.0e-5, 1.5e+22]}
  - {name: type-string, schema: {type: string}, valid: ["a \"é\" \\ \n 🦊", ""], invalid: [1]}
  - {name: type-boolean, schema: {type: boolean}, valid: [true, false], invalid: [1]}
  - {name: type-list, schema: {type: [integer, "null"]}, valid: [1, null], invalid: [true]}
  - {name: enum, every_api: true, schema: {enum: [a, 'a"b', 2]}, valid: [a, 'a"b', 2], invalid: [ab, "2"]}
  - {name: const, schema: {const: a.b}, valid: [a.b], invalid: [aXb]}

  - {name: minimum, schema: {type: integer, minimum: 15}, valid: [15, 100], invalid: [14, 9]}
  - {name: maximum, schema: {type: integer, maximum: 120}, valid: [120, 99, -200], invalid: [121]}
  - {name: minimum-negative, schema: {type: integer, minimum: -15, maximum: -3}, valid: [-15, -3], invalid: [-16, -2]}
  - {name: exclusiveMinimum, schema: {type: integer, exclusiveMinimum: 3}, valid: [4], invalid: [3]}
  - {name: exclusiveMaximum, schema: {type: integer, exclusiveMaximum: 10}, valid: [9], invalid: [10]}
  - {name: minimum-of-a-number, schema: {type: number, minimum: 0.5}, valid: [0.5], invalid: [0.4]}
  - {name: multipleOf, schema: {type: integer, multipleOf: 5}, valid: [15], invalid: [16]}

  - {name: minLength, schema: {type: string, minLength: 2}, valid: [ab], invalid: [é]}
  - {name: maxLength, schema: {type: string, maxLength: 2}, valid: [é日, ""], invalid: [abc]}
  - {name: pattern, schema: {type: string, pattern: "^[a-c]{2,3}-(x|yz)?$"}, valid: [ab-, abc-yz], invalid: [a-, abca-, ab-y]}
  - {name: pattern-repeats, schema: {type: string, pattern: '^a+b*\.[^0-9]$'}, valid: [a.x, aabb.x], invalid: [b.x, aXx, a.1]}
  - {name: format-date, schema: {type: string, format: date}, valid: ["2024-12-31"], invalid: ["2024-13-01"]}
  - name: format-uuid
    schema: {type: string, format: uuid}
    valid: [123e4567-e89b-42d3-a456-426614174000]
    invalid: [123e4567-e89b-42d3-a456-42661417400]

  - {name: items, schema: {type: array, items: {type: integer}}, valid: [[], [1, 2]], invalid: [[1, a]]}
  - {name: minItems, schema: {type: array, items: {type: integer}, minItems: 2}, valid: [[1, 2]], invalid: [[1]]}
  - {name: maxItems, schema: {type: array, items: {type: integer}, maxItems: 2}, valid: [[1, 2], []], invalid: [[1, 2, 3]]}
  - name: prefixItems
    schema: {type: array, prefixItems: [{type: integer}, {type: string}]}
    valid: [[1, a]]
    invalid: [[1, 2]]
  - {name: uniqueItems, schema: {type: array, items: {type: integer}, uniqueItems: true}, valid: [[1, 2]], invalid: [[1, 1]]}
  - {name: contains, schema: {type: array, items: {type: integer}, contains: {const: 2}}, valid: [[1, 2]], invalid: [[1]]}
  - name: unevaluatedItems
    schema: {type: array, prefixItems: [{type: integer}], unevaluatedItems: false}
    valid: [[1]]
    invalid: [[1, 2]]

  - {name: properties, schema: {type: object, properties: &ab {a: {type: integer}, b: {type: integer}}}, valid: [{a: 1, b: 2}, {b: 2}, {}], invalid: [{a: x}]}
  - {name: required, every_api: true, schema: {type: object, properties: *ab, required: [a]}, valid: [{a: 1}], invalid: [{b: 2}, {}]}
  - {name: additionalProperties, schema: {type: object, properties: *ab, additionalProperties: false}, valid: [{a: 1}], invalid: [{a: 1, c: 2}]}
  - name: additionalProperties-typed
    schema: {type: object, properties: *ab, additionalProperties: {type: boolean}}
    valid: [{a: 1, ab: true}]
    invalid: [{a: 1, c: 2}]
  - {name: unevaluatedProperties, schema: {type: object, properties: *ab, unevaluatedProperties: false}, valid: [{a: 1}], invalid: [{a: 1, c: 2}]}
  - {name: patternProperties, schema: {type: object, patternProperties: {^x$: {type: integer}}}, valid: [{x: 1}], invalid: [{x: a}]}
  - {name: propertyNames, schema: {type: object, propertyNames: {maxLength: 1}}, valid: [{a: 1}], invalid: [{ab: 1}]}
  - {name: minProperties, schema: {type: object, properties: *ab, minProperties: 1}, valid: [{a: 1}], invalid: [{}]}
  - {name: maxProperties, schema: {type: object, properties: *ab, maxProperties: 1}, valid: [{a: 1}], invalid: [{a: 1, b: 2}]}
  - {name: dependentRequired, schema: {type: object, properties: *ab, dependentRequired: {a: [b]}}, valid: [{a: 1, b: 2}], invalid: [{a: 1}]}
  - {name: dependentSchemas, schema: {type: object, properties: *ab, dependentSchemas: {a: {required: [b]}}}, valid: [{a: 1, b: 2}], invalid: [{a: 1}]}

  - {name: anyOf, schema: {anyOf: [{type: integer}, {const: a}, {type: "null"}]}, valid: [1, a, null], invalid: [b]}
  - {name: oneOf, schema: {oneOf: [{type: integer}, {type: boolean}]}, valid: [1, true], invalid: [a]}
  - name: allOf
    schema:
      allOf:
        - {type: object, properties: {a: {type: integer}}, required: [a]}
        - {type: object, properties: {b: {type: integer}}, required: [b]}
    valid: [{a: 1, b: 2}]
    invalid: [{a: 1}]
  - {name: not, schema: {type: integer, not: {const: 1}}, valid: [2], invalid: [1]}
  - {name: if, schema: {type: integer, if: {minimum: 5}, then: {const: 7}}, valid: [7, 1], invalid: [6]}
  - name: ref
    schema:
      $ref: "#/$defs/node"
      $defs:
        node: {type: object, properties: {n: {type: integer}, next: {$ref: "#/$defs/node"}}, required: [n]}
    valid: [{n: 1, next: {n: 2}}]
    invalid: [{n: 1, next: {n: x}}]
