schema: crux-echo-cases/v1
replies:
  - {name: every-length, every_api: true, says: {content: "é東🦊 a🦊🦉b 𝄞é東"}}
  - {name: ends-in-four-bytes, says: {content: fox 🦊}}
  - {name: not-normalized, says: {content: "e\u0301 \uFB01 \uFF37 \u00A0\u200D\uFEFF \uFFFD שלום"}}
