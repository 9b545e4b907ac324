# yaml-language-server: $schema=../.crux/schemas/release-readiness.json
schema: crux-release-readiness/v1
default: smoke

# A profile owes one cell for each host, model, verb and prompt, and one for each host, model and check.
profiles:
  smoke:
    verbs: []
    checks:  # `crux-contracts explain checks` says what each one asks
      - bad-input
      - completions
      - usage
      - stop
      - tool-call: {thorough: true}
      - concurrent: {requests: 8}
      - hang-up: {times: 5}
    timeout_s: 300

# The tags that are releases, and what each must pass.
tags:
  - {pattern: "v*", profile: smoke}

known_failures:
  - {cells: stop/local/small, shows: holds the stop string, issue: "https://example.com/issues/1", until: 9.0.0}
