# yaml-language-server: $schema=../.crux/schemas/release-readiness.json
schema: crux-release-readiness/v1
default: full

profiles:
  full:
    verbs: surface  # every verb that the subject has, so a new one is owed at once
    corroboration: oracle  # there is no other engine to compare with

tags:
  - {pattern: "v*", profile: full}
