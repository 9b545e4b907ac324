schema: crux-echo-cases/v1
replies:
  - name: white-space
    every_api: true
    says: {content: "a  b\n\n\nc\t\td \r\n e"}
  - name: like-events
    every_api: true
    says: {content: "x\n\ndata: [DONE]\n\nevent: error\n: y"}
  - name: escapes
    every_api: true
    says: {content: "\"a\" \\n \\u00e9 \\ \u2028 \e[0m &lt; %s"}
  - {name: repeats, says: {content: "ha ha ha ha aaaaaaaa abababab ha ha ha ha hi"}}
