# Which of a machine's further filesystems a flush reaches. power.bats shows that this saves data.
load ../support/helpers

eio=5

# add_disk DIRECTORY: mounts a new ext4 filesystem there.
add_disk() {
    local image
    image=$(mktemp "$FAR/disk.XXXXXX")
    mkfs.ext4 -q "$image" 4M >/dev/null
    mkdir -p "$1"
    mount -o loop "$image" "$1"
}

flushed_below() {
    awk -F '\t' -v top="$T/$1" '$1 ~ /syncfs$/ && index($2, top) == 1' trace | wc -l
}

run_traced() {
    rm -f trace
    put p_1.json
    exits "$1" env "${injected[@]}" "${@:2}" hm-consume --once in true
}

many_mounts() {
    for disk in a b c; do add_disk "disks/$disk"; done
    mkdir disks/view{1..1000}
    python3 -c '
import ctypes
for number in range(1, 1001):
    source, bind = f"disks/{chr(97 + number % 3)}", 4096
    assert ctypes.CDLL(None).mount(source.encode(), b"disks/view%d" % number, None, bind, None) == 0'
    add_disk disks/read-only
    mount -o remount,ro disks/read-only
    run_traced 0
    same "$(flushed_below disks)" 3
}

@test "each writable filesystem is flushed once, however often it is mounted" {
    need mkfs.ext4
    isolated many_mounts
}

odd_names() {
    add_disk $'disks/a b\\040\tc'
    add_disk disks/hidden
    mkdir disks/in-sight
    mount --bind disks/hidden disks/in-sight
    mount -t tmpfs none disks/hidden
    run_traced 0
    same "$(flushed_below 'disks/a b') $(flushed_below disks/in-sight) $(flushed_below disks/hidden)" "1 1 0"
}

@test "a filesystem is found under an odd name, and though its first mount is hidden" {
    need mkfs.ext4
    isolated odd_names
}

stopped_daemon() {
    mkdir -p source/below
    add_disk view
    rmdir view/lost+found
    spawn daemon bindfs -f -o attr_timeout=0,entry_timeout=0 source view
    await test -d view/below
    add_disk view/below
    kill -STOP "$pid"
    await eval '[[ $(ps -o stat= -p $pid) == T* ]]'
    run_traced 0
    same "$err$(flushed_below view)" 0
    kill -CONT "$pid"
}

@test "a stopped FUSE daemon delays nothing, even with disks mounted beneath it and hidden by it" {
    need mkfs.ext4 bindfs
    isolated stopped_daemon
}

handle_and_flush() {
    : >trace
    put "$1"
    await holds in
    skip_ahead 5
    await not compgen -G 'in/.hm-consume/*flushed.*'
}

come_and_go() {
    start_warped -i 20ms in true
    handle_and_flush p_1.json
    add_disk disks/late
    handle_and_flush p_2.json
    same "$(flushed_below disks)" 1
    umount disks/late
    handle_and_flush p_3.json
    same "$(flushed_below disks)$(<run.err)" 0
}

@test "a disk can be mounted and unmounted under a running consumer" {
    need mkfs.ext4
    isolated come_and_go
}

failing_disk() {
    add_disk disks/bad
    run_traced 0 INJECT=syncfs:1:"$1" INJECT_PATH=/disks/bad
    has "$err" "$T/disks/bad" "Input/output error"
    same "$(trashed)$(names in)$(debris)" p_1.json
}

@test "an error on a further disk gives a warning, and the generation counts as flushed" {
    need mkfs.ext4
    isolated failing_disk $eio
}

closed_disk() {
    add_disk disks/private
    chmod 700 disks/private
    overlay /etc
    add_tester
    chown root: disks/private
    put p_1.json
    exits 0 "${user[@]}" hm-consume --once in true
    same "$err$(trashed)" p_1.json
}

@test "a disk that the user may not open is passed over in silence" {
    need mkfs.ext4
    isolated closed_disk
}

lone_file() {
    add_disk disks/whole
    touch disks/{whole/,}file
    mount --bind disks/{whole/,}file
    umount disks/whole
    run_traced 0
    same "$(flushed_below disks/file)" 1
}

@test "a disk is flushed though only one of its files is mounted, as in a container" {
    need mkfs.ext4
    isolated lone_file
}

out_of_descriptors() {
    emfile=24
    add_disk disks/far
    run_traced 4 INJECT=open:1:$emfile INJECT_PATH=/disks/far
    has "$err" "$T/disks/far" "Too many open files"
    holds in p_1.json
}

@test "a disk that we lack a descriptor for is not taken for flushed" {
    need mkfs.ext4
    isolated out_of_descriptors
}

no_table() {
    mount -t tmpfs none /proc
    run_traced 0 INJECT_NO_DISK=1
    cut -f 1 trace | grep -x sync
}

@test "without a table of mounts, everything is flushed" {
    isolated no_table
}
