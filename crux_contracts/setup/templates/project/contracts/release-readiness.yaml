# yaml-language-server: $schema=../.crux/schemas/release-readiness.json
schema: crux-release-readiness/v1
default: smoke

# A profile owes one cell for each host, model, verb and prompt, and one for each host, model and check.
profiles:
  smoke:
    verbs: [{{ verbs | join(", ") }}]{{ "  # add chat and serve once the script answers them" if settings.adapter == "script" }}
{% if checks | reject("eq", "variants") | list %}
    checks:  # `crux-contracts explain checks` says what each one asks
{% for name, options in checks.items() if name != "variants" %}
      - {{ name }}{{ ": " ~ options | yaml if options }}
{% endfor %}
{% endif %}
{% if "variants" in checks %}
    variants:  # more flags for the server, which must not change its results
{% for entry in checks.variants.entries %}
      - {{ entry | yaml }}
{% endfor %}
{% endif %}
{% if checks and apis | list != ["chat"] %}
    apis: [{{ apis | join(", ") }}]
{% endif %}
{% if cases_left_out %}
    leave_out:
{% for pattern, why in cases_left_out.items() %}
      - {{ pattern | yaml }}  # {{ why | yaml }}
{% endfor %}
{% endif %}
{% if thinking_tokens %}
    thinking_tokens: {{ thinking_tokens }}
{% endif %}
{% for name, why in left_out.items() %}
    # Left out: {{ name }}, {{ why | yaml }}
{% endfor %}
{% if baseline %}
    baseline: {{ baseline }}  # its server gets the same requests, and the replies are compared
{% endif %}
{% if timeout_s %}
    timeout_s: {{ timeout_s }}
{% endif %}
{% if engines and verbs %}
    corroboration: any  # right by the known answer, and some other engine must have answered too
{% elif verbs %}
    corroboration: oracle  # right by the known answer alone; with a second engine, write `any`
{% endif %}

# The tags that are releases, and what each must pass.
tags:
  - {pattern: "v*", profile: smoke}
{% if unproven %}

# What cannot be proved here. Every verdict repeats it.
unproven:
{% for proof, reason in unproven.items() %}
  - {proof: {{ proof }}, reason: {{ reason | yaml }}}
{% endfor %}
{% endif %}
