# shellcheck shell=sh
# What the recipes share: $THPMON, and a directory $work that goes away with them.

THPMON=${THPMON:-thpmon}

# need PACKAGE COMMAND...
need() {
    package=$1
    shift
    for command; do
        command -v "$command" >/dev/null && continue
        echo "$0: cannot find $command: install $package" >&2
        exit 1
    done
}

need "thpmon, or name it in THPMON" "$THPMON"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
