schema: crux-release-readiness/v1
default: smoke

profiles:
  # All four verbs against three engines, sized for two CPU cores: hence one context size, of 128 tokens.
  smoke:
    verbs: [run, chat, serve run, code, inspect, tensors]
    probes: surface
    models: [smollm2-135m, smollm2-360m-relabelled]
    contexts: ["128"]
    routes: [/v1/chat/completions, /v1/completions, /api/chat, /api/generate]
    checks:
      - tok
      - tok-server
      - tmpl
      - greedy
      - forced-gpu
      - architectures: {families: [llama, qwen2, qwen2.5, qwen3, qwen3.5]}
      # Each mapped verb that answers no prompt.
      - bench
      - devices
      - eval
      - import
      - inspect
      - list
      - modelfile
      - pull
      - quantize
      - rm
      - tensors
      - tokenize
    parity: &no-parity
      - {model: smollm2-135m, reason: &why "apr gives only its top 20 logits, and `apr parity` needs a CUDA host"}
      - {model: smollm2-360m, reason: *why}

  # Every argument of every verb.
  full:
    verbs: surface
    probes: surface
    contexts: ["512", 4k]
    routes: [/v1/chat/completions, /v1/completions, /api/chat, /api/generate]
    checks: [tok, tok-server, tmpl, greedy, forced-gpu, effective-config, tool-call, concurrent, hang-up]
    parity: *no-parity

tags:
  - {pattern: apr-v*, profile: smoke}

expectations:
  - {argument: --gpu, expect: backend, backend: gpu, reason: asks for the GPU}
  - {argument: --no-gpu, expect: backend, backend: cpu, reason: asks for the CPU}
  - {argument: --thinking=on, expect: thinking, thinking: "on", reason: the thinking switch}
  - {argument: --thinking=off, expect: thinking, thinking: "off", reason: the thinking switch}
  - {argument: --list-devices, expect: exits, reason: prints the devices and does no other work}
  - {argument: --offline, expect: no-change, reason: a local model needs no network}
  - {verbs: [chat], expect: no-seed, reason: chat takes a temperature but no seed}

known_failures:
  - cells: ["serve run/*/smollm2-135m*", "tok-server/*/smollm2-135m*"]
    shows: the model has no unknown token
    issue: docs/apr-faults.md#the-server-does-not-start
    until: 0.74.0
  - cells:
      - "run/*/smollm2-135m*/planet"
      - "tmpl/*/smollm2-135m*/planet"
      - "tmpl/*/smollm2-135m*/add"
      - "greedy/*/smollm2-135m*/planet"
      - "greedy/*/smollm2-135m*/add"
    shows: the model produced no text
    issue: docs/apr-faults.md#empty-replies
    until: 0.74.0
  - cells: "code/*/smollm2-135m*"
    shows: Empty response
    issue: docs/apr-faults.md#empty-replies
    until: 0.74.0
  - cells: "code/*/smollm2-135m*/needle@128"
    shows: "'system' holds none of"
    issue: docs/apr-faults.md#empty-replies
    until: 0.74.0
  - cells: "chat/*/smollm2-135m*/recall"
    shows: My name is BiSCuit
    issue: docs/apr-faults.md#wrong-token-ids
    until: 0.74.0
  - cells:
      - "tok/*/smollm2-135m*/accents"
      - "tokenize/*/smollm2-135m*/accents"
      - "tok-server/*/smollm2-360m*relabelled*/accents"
    shows: "differ at index 1: 186 against 46494"
    issue: docs/apr-faults.md#wrong-token-ids
    until: 0.74.0
  - cells: "forced-gpu/*/smollm2-135m*/code"
    shows: "has no GPU: '⚠ Empty response"
    issue: docs/apr-faults.md#code-ignores-a-request-for-the-gpu
    until: 0.74.0
  - cells: "forced-gpu/*/smollm2-360m*relabelled*/code"
    shows: ran without one
    issue: docs/apr-faults.md#code-ignores-a-request-for-the-gpu
    until: 0.74.0
  - cells: "architectures/*/qwen2.5/F32"
    shows: "in the prompt, from token 4"
    issue: docs/apr-faults.md#yarn-is-ignored
    until: 0.74.0
  - cells: "quantize/*/Q4_K"
    shows: "unknown model architecture: 'unknown'"
    issue: docs/apr-faults.md#quantize-writes-no-usable-gguf
    until: 0.74.0
  - cells: "quantize/*/Q8_0"
    shows: "Q8_0 was asked for, and the matrices that could take it are"
    issue: docs/apr-faults.md#quantize-writes-no-usable-gguf
    until: 0.74.0
  - cells: "quantize/*/smollm2*"
    shows: "it changed the architecture (general.architecture) from 'llama' to 'unknown'"
    issue: docs/apr-faults.md#quantize-writes-no-usable-gguf
    until: 0.74.0
  - cells: "quantize/*/smollm2*"
    shows: it lost
    issue: docs/apr-faults.md#quantize-writes-no-usable-gguf
    until: 0.74.0
  - cells: "import/*/smollm2*"
    shows: lost the chat template
    issue: docs/apr-faults.md#import-and-export-lose-the-chat-template
    until: 0.74.0
  - cells: "import/*/smollm2*"
    shows: lost the token types
    issue: docs/apr-faults.md#import-and-export-lose-the-chat-template
    until: 0.74.0
  - cells: "modelfile/*/stops"
    shows: "{'stop': 'DONE'}"
    issue: docs/apr-faults.md#modelfiles-are-misread
    until: 0.74.0
  - cells: "modelfile/*/quotes"
    shows: "it reads `system` as '\"You"
    issue: docs/apr-faults.md#modelfiles-are-misread
    until: 0.74.0
