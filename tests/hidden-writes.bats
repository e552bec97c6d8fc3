# Writes that leave a payload's inode, size and time as they were. SMB can hide one that way.
load support/helpers

export INJECT_SMB=1

on_smb() { exits "$1" env "${injected[@]}" hm-consume --once "${@:2}"; }

# start_paused_at_hash N ARG...: stops just before the Nth hash of p_1.json. Each takes two reads.
start_paused_at_hash() { INJECT_PATH=/in/p_1.json start_paused "pread:$(($1 * 2 - 1))" "${@:2}"; }

# A handler that prints its payload, and writes "new" over the entry during its first attempt.
rewrites_once='cat; [[ -e seen ]] || { touch seen; write-unseen new in/p_1.json; }'

@test "on SMB a payload that is rewritten unseen during its handler is delivered again" {
    has_feature SYS_STATFS_H || return 0
    for options in --delete --no-copy --no-verify --no-trash "-a store" "-a $FAR/store"; do
        rm -f seen
        put p_1.json
        # shellcheck disable=SC2086
        on_smb 0 $options in -c "$rewrites_once"
        printed p_1 new
        has "$err" "changed while its handler ran"
    done
    for archive in store "$FAR/store"; do
        holds "$archive" p_1.json
        same "$(<"$archive/p_1.json")" new
    done
}

@test "an archive on another filesystem gets no bytes that the handler has not seen" {
    has_feature SYS_STATFS_H || return 0
    put p_1.json
    on_smb 1 -a "$FAR/store" in -c '[[ ! -e seen ]] && touch seen && write-unseen new in/p_1.json'
    holds "$FAR/store"
    holds in p_1.json
}

@test "a folder that is rewritten unseen is checked against its metadata again, and kept" {
    has_feature SYS_STATFS_H || return 0
    put_folder p_1
    on_smb 3 in -c 'cat; write-unseen new in/p_1/payload.json'
    printed p_1
    has "$err" "hash mismatch"
    holds in p_1
}

@test "a folder with another hash than SHA-256 is not taken for changed" {
    has_feature SYS_STATFS_H || return 0
    hash=$(echo p_1 | openssl dgst -sha512 -binary | base64 -w 0)
    # The second run finds the name taken in the archive, and only then checks the metadata.
    for options in "" --no-verify; do
        put_folder p_1
        edit_metadata p_1 ".contentHashAlgorithm = \"sha512\" | .contentHash = \"$hash\""
        # shellcheck disable=SC2086
        on_smb 0 $options -a store in cat
        same "$out" p_1
        lacks "$err" changed
        echo other >store/p_1/payload.json
    done
}

@test "an unseen write is found if it comes while SMB refuses to move the entry" {
    has_feature SYS_STATFS_H || return 0
    ebusy=16
    put p_1.json
    INJECT_LIE=$ebusy start_paused_at_hash 3 --once --no-copy in cat
    write-unseen new in/p_1.json
    kill -CONT -- "-$pid"
    ends 4
    same "$(words run.out)" "p_1 new"
}

@test "a replay that arrives during the last hash is delivered, not deleted" {
    has_feature SYS_STATFS_H || return 0
    put p_1.json
    start_paused_at_hash 2 --once --no-copy in cat
    same "$(<run.out)" p_1
    echo newer >replacement
    mv replacement in/p_1.json
    kill -CONT -- "-$pid"
    ends 0
    same "$(words run.out)" "p_1 newer"
}

@test "bytes that are written unseen before a failed commit is recorded are not taken as handled" {
    has_feature SYS_STATFS_H || return 0
    eio=5
    put p_1.json
    INJECT_LIE=$eio start_paused_at_hash 3 --once --no-copy in cat
    write-unseen new in/p_1.json
    kill -CONT -- "-$pid"
    ends 4
    has "$(<run.err)" "will run again"
    on_smb 0 in cat
    printed new
}

@test "a handler may still take its payload away and change it" {
    has_feature SYS_STATFS_H || return 0
    put p_1.json
    on_smb 0 --no-copy in -c 'note; mv "$1" taken; write-unseen new taken'
    logged p_1
    same "$err" ""
}

@test "under --keep, which removes nothing, a payload is not hashed for that" {
    has_feature SYS_STATFS_H || return 0
    put p_1.json
    on_smb 0 --keep --no-copy in cat
    printed p_1
    not grep '^pread.*/in/p_1\.json' trace
}
