# The models that the shipped documents name, and where. Written by `crux-contracts derive`:
# to add or drop a model, change the documents.
schema: apr-supported-models/v1
models: []
