# yaml-language-server: $schema=../.crux/schemas/release-readiness.json
schema: crux-release-readiness/v1
default: smoke

# A profile owes one cell for each host, model, verb and prompt.
profiles:
  smoke:
{% if adapter == "script" %}
    verbs: [run]  # add chat and serve once the script answers them
{% elif adapter == "command" %}
    verbs: [run]
{% else %}
    verbs: [run, chat, serve]
{% endif %}
{% if pins %}
    corroboration: any  # right by the known answer, and some other engine must have answered too
{% else %}
    corroboration: oracle  # right by the known answer alone; with a second engine, write `any`
{% endif %}

# The tags that are releases, and what each must pass.
tags:
  - {pattern: "v*", profile: smoke}
