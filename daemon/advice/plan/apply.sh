# shellcheck shell=sh disable=SC2154
# remember PATH: notes, the first time, what a file or a directory was before.
remember() {
    [ ! -e "$saved/before$1" ] && [ ! -L "$saved/before$1" ] && [ ! -e "$saved/new$1" ] || return 0
    if [ -e "$1" ] || [ -L "$1" ]; then
        mkdir -p "$saved/before${1%/*}"
        cp -a "$1" "$saved/before$1"
    else
        mkdir -p "$saved/new$1"
    fi
}

make_directory() {
    [ ! -d "$1" ] || return 0
    make_directory "${1%/*}"
    mkdir -p "$saved/made$1"
    : >"$saved/made$1/.made"
    mkdir "$1"
}

# install_file MODE PATH: copies the file of that path from the plan's directory.
install_file() {
    remember "$2"
    ! cmp -s ".$2" "$2" || return 0
    make_directory "${2%/*}"
    install -m "$1" ".$2" "$2"
    say "Installed $2."
}

# set_value FILE VALUE
set_value() {
    mkdir -p "$saved/values${1%/*}"
    [ -e "$saved/values$1" ] || value_of "$1" >"$saved/values$1"
    [ "$(value_of "$1")" != "$2" ] || return 0
    say "$2" >"$1"
    say "Set $1 to $2."
}

# The KiB that the host would have available with the whole pool.
left_with_pool() {
    available=$(sed -n 's/^MemAvailable: *\([0-9]*\).*/\1/p' /proc/meminfo)
    echo $((available - (pool_to - $(cat "$pool")) * page_kib))
}

# Ends the script, before it has changed anything, on a host that the pool does not suit.
check_pool() {
    have=$(value_of "$pool")
    if [ "$have" -gt "$pool_to" ] && [ "$have" -gt "$pool_from" ]; then
        complain "This host's hugetlb pool has $have pages, and the plan is for one of $pool_from."
    elif [ "$have" -lt "$pool_to" ] && [ $(($(left_with_pool) + freed_kib)) -lt "$least_left_kib" ]; then
        complain "This host has too little memory available for a pool of $pool_to pages."
    else
        return 0
    fi
    complain "Nothing was changed. Run thpmon plan on this host."
    exit 1
}

# Compacts memory once if the first try gives too few pages. If that fails too, the pool stays as it was.
grow_pool() {
    have=$(value_of "$pool")
    set_value "$pool" "$pool_to"
    if [ "$(value_of "$pool")" -lt "$pool_to" ]; then
        echo 1 >/proc/sys/vm/compact_memory
        set_value "$pool" "$pool_to"
    fi
    if [ "$(value_of "$pool")" -ge "$pool_to" ]; then
        touch "$pool_lasting" # thpmon plan --check sees which services have started since
        return 0
    fi
    complain "The kernel gave only $(value_of "$pool") of $pool_to pages, so the pool stays at $have." \
        "Memory is too fragmented. The next boot will reserve the pool."
    set_value "$pool" "$have"
}

active_services() {
    systemctl list-units --type=service --state=active --plain --no-legend | cut -d ' ' -f 1
}

# Stopping a unit also stops those that require it, so this starts all that were active.
start_stopped_units() {
    trap - EXIT INT TERM HUP
    for unit in $(say "$were_active" | grep -vxF -e "$(active_services)"); do
        systemctl start -- "$unit" || complain "$unit has not started again."
    done
}

# reserve_pool UNIT...: stops these first if the host cannot hold their memory and the pool at once.
reserve_pool() {
    if [ "$(value_of "$pool")" -ge "$pool_to" ]; then
        set_value "$pool" "$pool_to"
    elif [ "$(left_with_pool)" -ge $(((pool_to - $(value_of "$pool")) * page_kib)) ]; then
        grow_pool
    elif [ $# != 0 ] && ! systemctl --quiet is-active -- "$@" &&
        [ "$(left_with_pool)" -ge "$least_left_kib" ]; then
        grow_pool
    elif [ "$restart" = no ] || [ $# = 0 ]; then
        complain "The pool is not reserved yet, since its users must be stopped meanwhile." \
            "Run this again with --restart, or wait for the next boot."
    else
        were_active=$(active_services)
        trap start_stopped_units EXIT
        trap 'exit 1' INT TERM HUP
        systemctl stop -- "$@"
        if [ "$(left_with_pool)" -ge "$least_left_kib" ]; then
            grow_pool
        else
            complain "Even with its users stopped, the host has too little memory for the pool."
        fi
        start_stopped_units
    fi
}
