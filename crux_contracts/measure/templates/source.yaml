  # A change to a file here makes the receipts stale, unless git ignores it or it is excluded.
  source:
    exclude: [  # documents and CI; take out any that the program reads
{% for row in exclude | batch(6) %}
      {{ row | map("yaml") | join(", ") }},
{% endfor %}
    ]
