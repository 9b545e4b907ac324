# yaml-language-server: $schema=../.crux/schemas/release-readiness.json
schema: crux-release-readiness/v1
default: full

profiles:
  full:
    verbs: surface  # every subcommand of the program, including any that you add
    corroboration: oracle  # there is no other engine to compare with

tags:
  - {pattern: "v*", profile: full}
