schema: crux-release-readiness/v1
default: release
profiles:
  release:
    verbs: [run, chat, serve]
    corroboration: oracle
    baseline: previous
    checks: [stop, max-tokens, system-prompt, stream, quantize, bench, memory, {speed: {measures: [run], max_slowdown: 1.6}}]
tags: [{pattern: "v*", profile: release}]
