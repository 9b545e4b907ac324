#!/usr/bin/env bash
# Writes the scripts that start our Python. setup-python's builds find their own library only below
# /opt/hostedtoolcache, and setting LD_LIBRARY_PATH for the whole job would affect its other steps.
# shellcheck disable=SC2016 # The scripts expand these when they run.
set -euo pipefail

launcher() {
  local file=$1
  shift
  {
    echo '#!/usr/bin/env bash'
    if [[ $PYTHON != /opt/hostedtoolcache/* ]]; then
      printf 'export LD_LIBRARY_PATH=%q${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\n' "${PYTHON%/bin/*}/lib"
    fi
    echo "exec$(for word; do printf ' %q' "$word"; done)" '"$@"'
  } > "$file"
  chmod +x "$file"
}

mkdir -p "$RUNNER_TEMP/crux-bin"
launcher "$RUNNER_TEMP/crux-run"
launcher "$RUNNER_TEMP/crux-python" "$RUNNER_TEMP/crux-venv/bin/python"
launcher "$RUNNER_TEMP/crux-bin/crux-contracts" "$RUNNER_TEMP/crux-venv/bin/crux-contracts"
