load support/helpers

variables() { grep -v '^HM_\(TEST\|BUILD\)' <<<"$out" | grep ^HM_ | plain_paths | sort; }

@test "a file's handler gets every variable, empty where unknown" {
    put p_1.tar.gz
    touch -d 2026-10-08T14:02:11.123Z in/p_1.tar.gz
    TZ=Asia/Tokyo HM_STREAM_ID=outer HM_REPLY_FD=3 once 0 in env
    same "$(variables)" "HM_ATTEMPT=1
HM_BYTES_COUNT=4
HM_CONTENT_HASH=
HM_CONTENT_HASH_ALGORITHM=
HM_METADATA_PATH=
HM_PAYLOAD_EXTENSION=tar.gz
HM_PAYLOAD_ID=p_1
HM_PAYLOAD_NAME=p_1.tar.gz
HM_PAYLOAD_PATH=WORK/p_1.tar.gz
HM_PUBLISHED_TIMESTAMP=2026-10-08T14:02:11.123Z
HM_REDELIVERED=0
HM_STREAM_ID=
HM_VALIDATION_TYPE="
}

@test "a folder's handler gets the values of metadata.json" {
    put_folder p_1
    edit_metadata p_1 '.publishedTimestamp = "last Tuesday" | .streamId = "$(touch pwned)"'
    once 0 in env
    same "$(variables)" "HM_ATTEMPT=1
HM_BYTES_COUNT=4
HM_CONTENT_HASH=$(echo p_1 | openssl dgst -sha256 -binary | base64)
HM_CONTENT_HASH_ALGORITHM=sha256
HM_METADATA_PATH=WORK/p_1/metadata.json
HM_PAYLOAD_EXTENSION=json
HM_PAYLOAD_ID=p_1
HM_PAYLOAD_NAME=p_1.json
HM_PAYLOAD_PATH=WORK/p_1/p_1.json
HM_PUBLISHED_TIMESTAMP=last Tuesday
HM_REDELIVERED=0
HM_STREAM_ID=\$(touch pwned)
HM_VALIDATION_TYPE=basic"
}

@test "an old folder's timestamp is the folder's mtime, and a name may have no extension" {
    put_folder p_1
    rm in/p_1/metadata.json
    touch -d 2020-01-02T03:04:05Z in/p_1
    put p_2
    touch -d 1969-12-31T23:59:59.5Z in/p_2
    once 0 in -c 'echo "$HM_PAYLOAD_NAME,$HM_PAYLOAD_EXTENSION,$HM_METADATA_PATH,$HM_PUBLISHED_TIMESTAMP"'
    printed p_1.json,json,,2020-01-02T03:04:05.000Z p_2,,,1969-12-31T23:59:59.500Z
}

@test "HM_REDELIVERED is 1 after a halt and for a replay, else 0" {
    show='echo "$HM_PAYLOAD_ID:$HM_REDELIVERED"; note'
    put p_1.json p_2.json p_3.json
    echo 1 >fail.p_2
    once 1 in -c "$show"
    printed p_1:0 p_2:0
    rm fail.p_2
    put p_1.json
    once 0 in -c "$show"
    printed p_1:1 p_2:1 p_3:0
}

@test "stdin is the payload file: read-only, blocking, seekable and at offset 0" {
    put_folder p_1
    once 0 in python3 -c '
import fcntl, os
assert os.path.samestat(os.fstat(0), os.stat(os.environ["HM_PAYLOAD_PATH"]))
assert fcntl.fcntl(0, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_NONBLOCK) == os.O_RDONLY
print(os.lseek(0, 0, os.SEEK_CUR), os.lseek(0, 0, os.SEEK_END))'
    printed 0 4
}

@test "a handler may read none or one byte of 10 MB" {
    head -c 10000000 /dev/zero | tr '\0' x >big.txt
    hm-feed in big.txt
    once 0 in true
    hm-feed --folder in big.txt
    once 0 in head -c 1
    printed x
    holds in
}

@test "braces become the path only as {}, -OPTION={} and TEXT@{}" {
    put p_1.json
    once 0 in -- printf '%s\n' '{}' '--in={}' 'f=@{}' '@{}' 'a={}' '{}.out' 'x{}' '{"a":{}}'
    out=$(plain_paths <<<"$out") path=WORK/p_1.json
    printed "$path" "--in=$path" "f=@$path" "@$path" 'a={}' '{}.out' 'x{}' '{"a":{}}'
}

@test "a name full of shell syntax reaches the handler as text" {
    name='p_1 $(touch pwned);`touch pwned`"*.json'
    put "$name"
    once 0 in -c 'printf %s "$1"'
    same "$(plain_paths <<<"$out")" "WORK/$name"
    [[ ! -e pwned ]]
}

@test "-c runs under bash -euo pipefail, and pastes nothing" {
    put p_1.json
    once 1 in -c 'false | cat'
    once 1 in -c 'echo "$HM_PAYLOD_ID"'
    once 1 in --shell 'false; true'
    once 1 in -c 'load() { cat >/nowhere/x; echo ok; }; r=$(load)'
    exits 0 hm-consume --keep in -c 'bash -ec "r=\$(false; true)"; echo $LINENO'
    printed 1
    holds in p_1.json
    once 0 in -c 'echo {}'
    printed '{}'
}

@test "the handler keeps the working directory, environment and stderr" {
    put p_1.json
    COLOUR=red once 0 in sh -c 'pwd; echo "$COLOUR" >&2'
    same "$out $err" "$T red"
}

@test "the handler leads its own session, and inherits none of our descriptors" {
    put_folder p_1 p_2
    bare=$(ls /proc/self/fd 3>&-)
    once 0 --archive store in ls /proc/self/fd
    same "$out" "$bare"$'\n'"$bare"
    put p_3.json
    once 0 in sh -c 'test "$(ps -o sid= -p $$)" -eq $$'
}

@test "the handler has default SIGPIPE and SIGCHLD and no blocked signal, whatever we inherit" {
    put p_1.json
    exits 0 env --ignore-signal=PIPE,CHLD --block-signal hm-consume --once in grep ^Sig /proc/self/status
    grep -E '^SigBlk:\s0+$' <<<"$out"
    ignored=0x$(sed -n 's/^SigIgn:\s//p' <<<"$out")
    ((!(ignored & (1 << (13 - 1) | 1 << (17 - 1)))))
    holds in
}

@test "a command that is not found is status 127, even with nothing to deliver" {
    once 127 in no-such-command
    has "$err" no-such-command "not found"
    once 127 in ./no-such-script
    has "$err" ./no-such-script "No such file"
    cp "$SUPPORT/bin/note" load
    once 127 in load
    has "$err" "write ./load"
}

@test "a command that may not be run is status 126" {
    put p_1.json
    echo true >bin/plain
    once 126 in plain
    has "$err" "$T/bin/plain" "chmod +x"
    once 126 in ./bin
    has "$err" "Is a directory"
    holds in p_1.json
}

@test "a script with CRLF, a byte order mark or a missing interpreter is explained as that" {
    put p_1.json
    printf '#!/bin/sh\r\ntrue\r\n' >bin/crlf
    printf '#!/usr/bin/env sh\r\ntrue\r\n' >bin/crlf-env
    printf '\xef\xbb\xbf#!/usr/bin/python3\nprint(1)\n' >bin/bom
    printf '#!/opt/absent/python\n' >bin/orphan
    chmod +x bin/*
    once 126 in crlf
    has "$err" CRLF
    lacks "$err" "No such file"
    once 1 in crlf-env
    has "$err" CRLF
    once 1 in bom
    has "$err" "byte order mark"
    once 126 in orphan
    has "$err" /opt/absent/python "not installed"
    lacks "$err" "No such file"
    holds in p_1.json
}

@test "a script without #! runs under sh, as with execvp" {
    put p_1.json
    echo 'cat; echo "$1"' >bin/bare
    chmod +x bin/bare
    once 0 in bare word
    printed p_1 word
}

@test "a handler that moves its payload away has committed it" {
    put p_1.json
    put_folder p_2
    mkdir got
    once 0 in -c 'mv "$1" "got/$HM_PAYLOAD_NAME"'
    same "$err" ""
    holds in
    holds got p_1.json p_2.json
}

@test "under --archive that gives a warning, and the archive gets nothing" {
    put p_1.json
    put_folder p_2
    once 0 --archive store in -c 'rm -r "in/$HM_PAYLOAD_ID"*'
    has "$err" "warning: p_1.json" "warning: p_2" "archive gets nothing"
    holds in
    holds store
}

@test "a handler that removes its payload and fails halts, and is not retried" {
    put p_1.json p_2.json
    once 1 -r 3 --dead-letter dead --no-copy in -c 'note; rm "$1"; false'
    has "$err" "no longer in its place"
    logged p_1
    holds in p_2.json
}

@test "a payload that is replaced while its handler runs is delivered, not deleted" {
    put p_1.json
    start --once in -c 'gate; cat'
    await_file at.p_1
    echo newer >replacement
    mv replacement in/p_1.json
    touch go
    ends 0
    same "$(words run.out)" "p_1 newer"
    has "$(<run.err)" "changed while its handler ran"
}

@test "a handler that rewrites its payload each time halts" {
    put p_1.json
    once 3 --no-copy in -c 'note; echo more >>"$1"'
    logged p_1 p_1
    holds in p_1.json
}

@test "a handler may link to its payload, or leave hidden read-only folders beside it" {
    put_folder p_1
    unprivileged
    exits 0 "${user[@]}" hm-consume --once --no-trash --no-copy in -c \
        'ln "$1" kept; cd "${1%/*}"; mkdir -p .a/b; touch .a/b/c; chmod -R a-w .a'
    same "$err" ""
    same "$(<kept)" p_1
    same "$(find in/.hm-consume -mindepth 2)" ""
}

@test "a folder that is replaced while its handler runs is delivered, not deleted" {
    put_folder p_1
    once 0 in -c 'cat; [[ -e old ]] || { mv in/p_1 old; echo newer >new.json; hm-feed --folder --id p_1 in new.json >&2; }'
    printed p_1 newer
    holds in
}
