# The two hooks of .pre-commit-hooks.yaml, run from this checkout: `make install`, activate .venv,
# then `pre-commit install`.
repos:
  - repo: local
    hooks:
      - id: crux-derive-check
        name: crux-contracts derive --check
        entry: crux-contracts hooks derive --check
        language: system
        always_run: true
        pass_filenames: false
      - id: crux-validate
        name: crux-contracts validate
        entry: crux-contracts hooks validate
        language: system
        files: (^|/)(crux\.ya?ml|(contracts|evidence)/.*\.(ya?ml|jsonl?))$
        require_serial: true
