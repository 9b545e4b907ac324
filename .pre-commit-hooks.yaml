- id: crux-derive-check
  name: crux-contracts derive --check
  description: Refuse a commit whose manifests or generated blocks are not what derive would write.
  entry: crux-contracts hooks derive --check
  language: python
  # A commit that only deletes a manifest has no file names to pass.
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"

- id: crux-validate
  name: crux-contracts validate
  description: Validate the changed contracts and evidence, and ask for no cell that is not there yet.
  entry: crux-contracts hooks validate
  language: python
  files: (^|/)(crux\.ya?ml|(contracts|evidence)/.*\.(ya?ml|jsonl?))$
  require_serial: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
