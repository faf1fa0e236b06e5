# shellcheck shell=sh disable=SC2154
has_files=no

remove_directory() {
    case $1 in
    *.service.d) [ ! -e "$saved" ] || [ -e "$saved/made$1/.made" ] || return 0 ;;
    *) [ -e "$saved/made$1/.made" ] || return 0 ;;
    esac
    ! rmdir "$1" 2>/dev/null || remove_directory "${1%/*}"
}

# restore_file PATH: puts back what apply.sh replaced. A file that has changed since is left alone.
restore_file() {
    [ -e "$1" ] || return 0
    ! cmp -s ".$1" "$1" || has_files=yes
    if ! cmp -s ".$1" "$1"; then
        [ ! -e "$saved" ] || cmp -s "$saved/before$1" "$1" ||
            complain "Left alone, since it is not the plan's file any more: $1"
    elif [ -e "$saved/before$1" ] || [ -L "$saved/before$1" ]; then
        cp -a --remove-destination "$saved/before$1" "$1"
        say "Restored $1."
    else
        rm "$1"
        remove_directory "${1%/*}"
        say "Removed $1."
    fi
}

# restore_value FILE FROM TO: writes the value that apply.sh found, or else FROM. A value that is not
# the plan's any more is left alone, and so is a host that does not have the plan.
restore_value() {
    [ -e "$saved" ] || [ $has_files = yes ] || return 0
    before=$(cat "$saved/values$1" 2>/dev/null || say "$2")
    if [ "$(value_of "$1")" = "$3" ] && [ "$before" != "$3" ]; then
        say "$before" >"$1"
        if [ "$(value_of "$1")" = "$before" ]; then
            say "Set $1 back to $before."
        else
            complain "The kernel made $1 $(value_of "$1"), and not $before."
        fi
    elif [ "$(value_of "$1")" != "$before" ]; then
        say "Left alone, since it is not the plan's value any more: $1"
    fi
}

forget() {
    [ "$status" != 0 ] || rm -rf "$saved"
    rmdir "${saved%/*}" 2>/dev/null || true
}
