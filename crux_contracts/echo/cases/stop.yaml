schema: crux-echo-cases/v1
replies:
  - name: word
    every_api: true
    says: {content: one two three four}
    sends: {stop: three}
    expects: {content: one two}
  - {name: inside-a-word, says: {content: one two three four}, sends: {stop: [hre]}, expects: {content: one two t}}
  - name: last-of-four
    every_api: true
    says: {content: one two three four}
    sends: {stop: [zzz, "two x", yy, "o thr"]}
    expects: {content: one tw}
  - name: earliest-wins
    says: {content: one two three four}
    sends: {stop: [four, two, three]}
    expects: {content: one}
  - {name: false-start, says: {content: go aaab then}, sends: {stop: [aab]}, expects: {content: go a}}
  - {name: near-miss, says: {content: one END two ENDS}, sends: {stop: [END., ENDS!]}}
  - {name: other-case, says: {content: one End two}, sends: {stop: [END]}}
  - {name: at-the-start, says: {content: one two}, sends: {stop: [one]}, expects: {}}
  - {name: at-the-end, says: {content: one two}, sends: {stop: [two]}, expects: {content: one}}
  - {name: blank-line, says: {content: "one\ntwo\n\nthree"}, sends: {stop: ["\n\n"]}, expects: {content: "one\ntwo"}}
  - {name: outer-spaces, says: {content: a-b-c b d}, sends: {stop: [" b "]}, expects: {content: a-b-c}}
  - {name: not-ascii, says: {content: 日本🦉語🦊です}, sends: {stop: [🦊]}, expects: {content: 日本🦉語}}
  - {name: like-a-pattern, says: {content: abc a.c d}, sends: {stop: [a.c]}, expects: {content: abc}}
  - {name: beside-tools, bytewise: false, says: {content: one two three}, sends: {stop: [two], tools: true}, expects: {content: one}}
