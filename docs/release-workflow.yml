# Gates, tags and publishes a release. Copy it to .github/workflows/release.yml, and set the repository
# variable CRUX_CONTRACTS to the pip requirement that pins your copy of crux-contracts.
name: release

on:
  workflow_dispatch:
    inputs:
      tag:
        description: The tag to make, such as v1.2.0
        required: true
        type: string

concurrency: release

permissions: {}

jobs:
  release:
    runs-on: ubuntu-latest
    permissions:
      contents: write # to push the tag and publish
      id-token: write # for cosign to sign without a stored key
    env:
      TAG: ${{ inputs.tag }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the contract is compared with the previous release

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install
        env:
          REQUIREMENT: ${{ vars.CRUX_CONTRACTS }}
        run: pip install "${REQUIREMENT:?set the repository variable CRUX_CONTRACTS}"

      - name: Gate and tag
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          crux-contracts tag -- "$TAG"

      - name: Attest
        run: |
          crux-contracts gate --rev "$TAG" --attest "$RUNNER_TEMP/statement.json" \
            --format markdown --output "$RUNNER_TEMP/notes.md"
          crux-contracts report --rev "$TAG" --output "$RUNNER_TEMP/evidence.html"

      - uses: sigstore/cosign-installer@v4.0.0

      - name: Sign
        run: |
          cosign attest-blob --yes --statement "$RUNNER_TEMP/statement.json" \
            --bundle "$RUNNER_TEMP/statement.sigstore.json"

      - name: Push the tag
        run: git push origin "refs/tags/$TAG"

      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$TAG" --verify-tag --notes-file "$RUNNER_TEMP/notes.md" \
            "$RUNNER_TEMP/statement.sigstore.json" "$RUNNER_TEMP/evidence.html"
