# The models that the shipped documents name, and where. Written by `crux-contracts derive`:
# to add or drop a model, change the documents.
schema: apr-supported-models/v1
models:
- name: smollm2-135m
  family: smollm2
  size: 135m
  cited_by_count: 2
  cited_by:
  - README.md:46
  - README.md:64
- name: smollm2-360m
  family: smollm2
  size: 360m
  cited_by_count: 1
  cited_by:
  - README.md:64
