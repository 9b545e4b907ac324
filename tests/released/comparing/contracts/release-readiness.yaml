schema: crux-release-readiness/v1
default: everything
profiles:
  everything:
    verbs: [serve]
    engines: []
    corroboration: oracle
    baseline: previous
    checks:
      - usage
      - stop
      - seed
      - system-prompt
      - speed: {measures: [first-token-short], max_slowdown: 3}
      - memory: {max_ratio: 2}
      - dataset: {file: questions.csv, min_accuracy: 0.6, max_drop: 0.25}
