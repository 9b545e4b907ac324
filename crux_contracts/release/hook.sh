#!/bin/sh
# Written by `crux-contracts hooks install`. It refuses release tags that do not pass the gate.
# A hook that was here before lies beside this one, as @KIND@.before-crux, and still runs first.
python=@PYTHON@
hooks=$(cd "$(dirname "$0")" && pwd) || exit
refs=
[ @KIND@ = update ] || refs=$(cat)

feed() {
    [ -z "$refs" ] || printf '%s\n' "$refs"
}

# Many hooks find their work by their own name and folder, so each runs in a likeness of its old place.
run_kept() (
    kept=$1
    shift
    place=$(mktemp -d "$hooks.XXXXXX") || exit
    trap 'rm -rf "$place"' EXIT
    trap 'exit 1' HUP INT TERM
    ln -s "$hooks"/* "$place" && ln -sf "$kept" "$place/@KIND@" || exit
    feed | CRUX_IN_KEPT_HOOK=$hooks "$place/@KIND@" "$@"
)

judge() {
    if [ -x "$python" ]; then
        feed | "$python" -P -m crux_contracts hooks @KIND@ "$@"
    else
        feed | crux-contracts hooks @KIND@ "$@"
    fi
}

# A hook manager may have adopted an earlier copy of this script, which must not call it back.
case $hooks in "${CRUX_IN_KEPT_HOOK:-none}".*) exit 0 ;; esac
for kept in "$hooks"/@KIND@.before-crux*; do
    [ ! -x "$kept" ] || run_kept "$kept" "$@" || exit
done

case "$1 $refs" in *refs/tags/*) ;; *) exit 0 ;; esac
