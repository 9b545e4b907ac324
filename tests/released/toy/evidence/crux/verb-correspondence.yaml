# For each verb: what does the same job in each engine, or why nothing does.
# `crux-contracts derive` adds and removes entries as the surface changes. The answers and
# comments are yours, and it keeps them. An answer is `none: <reason>`, or else one of
# `binary`, `subcommand` and `api`, with `args` from the subject's flags to the engine's.
schema: crux-verb-correspondence/v1
surface:
  source: toy 0.1.0
  sha256: a5124cf2627c252aa3d6b3a5ad26736c17358fd5b0df0de5408897aff7f985bd
  leaves: 4
engines: []
verbs:
- key: check
- key: complete
- key: surface
  hidden: true
- key: vocab
