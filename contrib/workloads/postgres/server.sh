# shellcheck shell=sh
# A private PostgreSQL with its files and its only socket in $PGHOST.

# PostgreSQL refuses to run as root.
as_owner() {
    if [ "$(id -u)" = 0 ]; then
        set -- setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@"
    fi
    (cd "$PGHOST" && exec "$@")
}

# start_server HUGE_PAGES
start_server() {
    rm -f "$PGHOST/log"
    as_owner pg_ctl start --silent --timeout 600 -D data \
        -l log -o "-c listen_addresses= -k '$PGHOST' -c huge_pages=$1 -c fsync=off \
        -c autovacuum=off -c shared_buffers=$((ROWS / 3500 + 16))MB" && return
    grep -m 1 FATAL "$PGHOST/log" >&2
    return 1
}

stop_server() {
    as_owner pg_ctl stop --silent --timeout 600 -D data
}
