  # A change to a source file makes the receipts stale, unless git ignores it or it is excluded.
  source:
{% if source.include != ["**"] %}
    include: {{ source.include | yaml }}
{% endif %}
    exclude: [  # documents and CI; take out any that the program reads
{% for row in source.exclude | batch(6) %}
      {{ row | map("yaml") | join(", ") }},
{% endfor %}
    ]
