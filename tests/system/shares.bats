# DIR on real SMB and NFS shares. One VM runs all the cases of support/on-shares.bash.
load ../support/helpers

can_run_vm() { ((EUID == 0)) && command -v qemu-system-x86_64 mmdebstrap >/dev/null; }

setup_file() {
    can_run_vm || return 0
    local job=$BATS_FILE_TMPDIR
    mkdir -p "$job"/opt/{build,contrib,tests/support}
    cp "$HM_BUILD/hm-consume" "$job/opt/build"
    cp "$ROOT/contrib/hm-feed" "$job/opt/contrib"
    cp -r "$SUPPORT"/{bin,helpers.bash} "$job/opt/tests/support"
    cp "$SUPPORT/on-shares.bash" "$job/job"
    "$SUPPORT/share-vm" "$HM_BUILD/tests/bin/share-vm" "$job" 3>&- || cat "$job"/{console,output}
}

passed() {
    need_root
    need qemu-system-x86_64 mmdebstrap
    tail "$BATS_FILE_TMPDIR/$1".*.log
    same "$(cat "$BATS_FILE_TMPDIR/$1".{smb,nfs3,nfs4}.status | words)" "0 0 0"
}

@test "the main job works on SMB, NFS 3 and NFS 4" {
    passed main_job
}

@test "so do --redo and the freeing" {
    passed redo_and_free
}

@test "the lock holds there, and a killed run's handler is waited for" {
    passed lock_and_kill
}

@test "a payload that a background process holds open is not delivered again" {
    passed held_open
}

@test "a payload that this machine wrote is delivered again only if it really changes" {
    passed written_here
}

@test "a payload that an NFS server replaces during its handler is delivered" {
    passed replaced_on_the_server
}

@test "a handler that edits, litters and removes its input harms nothing there" {
    passed harmful_handler
}

@test "a dead NFS server delays no run that does not use it" {
    need_root
    need qemu-system-x86_64 mmdebstrap
    cat "$BATS_FILE_TMPDIR/dead_server.nfs3.log"
    same "$(<"$BATS_FILE_TMPDIR/dead_server.nfs3.status")" 0
}
