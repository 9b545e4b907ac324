schema: crux-release-readiness/v1
default: passing
profiles:
  passing:
    verbs: [serve]
    prompts: [planet]
    checks: [tok, concurrent, hang-up]
  everything:
    verbs: [serve, chat]
    checks: [tok, tmpl, greedy, forced-gpu, effective-config, tool-call, concurrent, hang-up]
