#!/bin/sh
# A worker that saves each payload in a directory. Put your own work in handle(). Needs jq.
#
#   hm-consume --worker DIR ./worker.sh DEST
set -u
dest=${1:?usage: worker.sh DEST}

# After "ok" the entry is deleted, so the work must be saved by then. A sync that takes no file
# syncs everything.
handle() {
    cp -- "$path" "$dest/$name" && sync "$dest/$name"
}

# No path that a worker is sent holds a newline.
jq --unbuffered -r '.payloadId, .payloadPath, .payloadName' |
    while IFS= read -r id && IFS= read -r path && IFS= read -r name; do
        if handle </dev/null; then
            printf 'ok %s\n' "$id" >&3
        else
            printf 'fail %s cannot save it in %s\n' "$id" "$dest" >&3
        fi
    done
