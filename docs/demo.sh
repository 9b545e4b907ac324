#!/bin/sh
# The whole loop on the example project, then this repository's own evidence. Run it with `make demo`.
set -eu
repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Runs crux-contracts, and stops the demo unless it exits with the status given first.
step() {
    wanted=$1
    shift
    printf '\n$ crux-contracts %s\n' "$*"
    crux-contracts "$@" && status=0 || status=$?
    [ "$status" = "$wanted" ] || { echo "demo: exit $status where $wanted was expected" >&2; exit 1; }
}

cd "$scratch"
step 0 init --example example
cd example
step 0 derive --check
step 0 plan
step 0 measure
step 0 gate

printf '\n# Take one receipt away, and the release is refused.\n'
for receipts in evidence/receipts/*/*.jsonl; do
    sed 1d "$receipts" >"$scratch/fewer" && mv "$scratch/fewer" "$receipts"
done
step 1 gate

printf '\n# The recorded evidence of the real apr, in this repository.\n'
cd "$repository"
step 0 validate
