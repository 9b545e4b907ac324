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
    checks: [tok, tok-server, tmpl, greedy, forced-gpu]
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
  - cells: "chat/*/smollm2-135m*/recall"
    shows: My name is BiSCuit
    issue: docs/apr-faults.md#wrong-token-ids
    until: 0.74.0
  - cells: ["tok/*/smollm2-135m*/accents", "tok-server/*/smollm2-360m*relabelled*/accents"]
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
