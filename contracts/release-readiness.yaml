schema: crux-release-readiness/v1
default: smoke

profiles:
  # All four verbs against three engines, sized for two CPU cores: hence one rung, of 512 tokens.
  smoke:
    verbs: [run, chat, serve run, code, inspect, tensors]
    probes: surface
    models: [smollm2-135m]
    contexts: ["512"]
    routes: [/v1/chat/completions, /api/chat]
    checks: [tok, tmpl, greedy, forced-gpu]
    parity: &no-parity
      - {model: smollm2-135m, reason: "apr gives only its top 20 logits, and `apr parity` needs a CUDA host"}

  # Every argument of every verb.
  full:
    verbs: surface
    probes: surface
    contexts: ["512", 4k]
    routes: [/v1/chat/completions, /v1/completions, /api/chat, /api/generate]
    checks: [tok, tmpl, greedy, forced-gpu, effective-config, tool-call, concurrent, hang-up]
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
