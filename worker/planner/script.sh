# shellcheck shell=sh
set -eu

fail() { printf '%s\n' "$1" >&2; exit 1; }

# Prints the field $2 of the server $1.
field() { openstack server show -f value -c "$2" -- "$1"; }

# Waits up to two hours for the move of the server $1 to end, and stops the script unless it is then on the host $2.
# The client also reports success for a migration that was rolled back, and later moves may need this one's room.
arrived() {
    deadline=$(($(date +%s) + 7200))
    # Nova ends the task a moment before it records the new host.
    looks=3
    while :; do
        task=$(field "$1" OS-EXT-STS:task_state)
        case $task in
        migrating | resize* | rebuild* | powering*)
            [ "$(date +%s)" -lt "$deadline" ] || fail "$1 is still $task after two hours."
            ;;
        *)
            host=$(field "$1" OS-EXT-SRV-ATTR:host)
            # Nova shows the host only to administrators.
            [ "${host:-$2}" != "$2" ] || break
            looks=$((looks - 1))
            [ "$looks" -gt 0 ] || fail "$1 is on $host, not on $2. Plan again."
            ;;
        esac
        sleep 2
    done
    status=$(field "$1" status)
    [ "$status" != ERROR ] || fail "$1 is in error on $2."
}

# Waits up to ten minutes until the confirmation of the server $1 has freed its source.
confirmed() {
    deadline=$(($(date +%s) + 600))
    while :; do
        status=$(field "$1" status)
        [ "$status" = VERIFY_RESIZE ] || break
        [ "$(date +%s)" -lt "$deadline" ] || fail "The migration of $1 is still not confirmed after ten minutes."
        sleep 2
    done
}

# Stops the script if the host $1 has a server, such as one that was booted after the plan was made.
empty() {
    left=$(openstack server list --all-projects --host="$1" -f value -c ID)
    [ -z "$left" ] || fail "$1 still has servers. Plan again."
}

# Waits until the operator has maintained the hosts $1.
maintain() {
    printf 'Empty now: %s\nPress Enter when the maintenance is over and they are up again. ' "$1" >&2
    read -r _ || fail "Nobody has answered, so these hosts stay disabled: $1"
}
