#!/bin/sh
# A worker that saves each payload in a directory. Put your own work in handle(). Needs jq.
#
#   hm-consume --worker DIR ./worker.sh DEST
set -u
dest=${1:?usage: worker.sh DEST}

# After "ok" the entry leaves DIR, so the copy must be on the disk by then. It gets its name only
# when it is whole. Return 75 for an outage, and 1 if the payload is at fault.
handle() {
    cat -- "$path" >"$dest/.$name" && sync "$dest/.$name" &&
        mv -- "$dest/.$name" "$dest/$name" && sync "$dest" || return 75
}

# No path that a worker is sent holds a newline.
jq --unbuffered -r '.payloadId, .payloadPath, .payloadName' |
    while IFS= read -r id && IFS= read -r path && IFS= read -r name; do
        handle </dev/null
        case $? in
        0) printf 'ok %s\n' "$id" ;;
        75) printf 'tempfail %s cannot save it in %s\n' "$id" "$dest" ;;
        *) printf 'fail %s\n' "$id" ;;
        esac >&3
    done
