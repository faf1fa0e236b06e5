# shellcheck shell=sh disable=SC2034,SC2154
restart=no
case $* in
'') ;;
--restart) restart=yes ;;
*)
    echo "Usage: $0 [--restart]" >&2
    exit 2
    ;;
esac
cd "$(dirname "$0")" || exit
umask 022
status=0

say() {
    printf '%s\n' "$@"
}

# Says what went wrong, and goes on. The script then ends with status 1.
complain() {
    printf '%s\n' "$@" >&2
    status=1
}

# The value of a kernel file: the word in brackets if there is one. A pool's file also counts the
# pages that it will give back once their user has ended.
value_of() {
    case $1 in
    */nr_hugepages) echo $(($(cat "$1") - $(cat "${1%/*}/surplus_hugepages"))) ;;
    *) sed 's/.*\[\(.*\)\].*/\1/' "$1" ;;
    esac
}

reload_units() {
    [ ! -d /run/systemd/system ] || systemctl daemon-reload
}

# restart_units UNIT...: restarts those that run or have failed, or says that you must.
restart_units() {
    for unit; do
        if [ $restart = no ]; then
            say "Not restarted: $unit. Restart it, or run this again with --restart."
        elif [ "$(systemctl is-active -- "$unit")" = inactive ]; then
            say "Not running: $unit. It gets the change at its next start."
        elif systemctl reset-failed -- "$unit" && systemctl restart -- "$unit"; then
            say "Restarted $unit."
        else
            complain "$unit did not restart. undo.sh --restart takes the plan back."
        fi
    done
}
