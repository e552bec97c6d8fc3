# DIR and DEST on the mounts that people really have.
load ../support/helpers

# main_job DEST: both layouts, deleted, archived, replayed and dead-lettered, with `in` as DIR.
main_job() {
    mkdir -p in/.hypermass
    for options in --delete "-b 2 -a $1/store" "-j 2"; do
        put p_1.json
        put_folder p_2
        # shellcheck disable=SC2086
        survives_harm $options
    done
    for options in --delete "-a $1/store" "-a $1/store --sync" "-a $1/store -b 3" "-j 2 --ordered"; do
        put p_1.json p_3.json
        put_folder p_2 p_4
        # shellcheck disable=SC2086
        exits 0 "${user[@]}" hm-consume --once $options in cat '{}'
        printed p_1 p_2 p_3 p_4
        same "$err" ""
        holds in
    done
    holds "$1/store" p_1.json p_2 p_3.json p_4
    put_folder p_5
    exits 6 "${user[@]}" hm-consume --once --dead-letter "$1/dead" in false
    exits 0 hm-consume --keep "$1/dead" cat
    printed p_5
    same "$(debris)" ""
}

on_views() {
    mkdir -p disk/{a,b,c,d} near
    rm -r in
    mkdir in
    user=(env)
    case $1 in
    bindfs) bindfs disk/a in && bindfs disk/b near ;;
    mergerfs)
        mergerfs -o minfreespace=1M "$T/disk/a:$T/disk/b" in
        mergerfs -o minfreespace=1M "$T/disk/c:$T/disk/d" near
        ;;
    bind) mount --bind disk/a in && mount --bind disk/b near ;;
    esac
    main_job near
}

@test "the main job works with DIR and DEST on bindfs" {
    need bindfs
    isolated on_views bindfs
}

@test "it works on mergerfs" {
    need mergerfs
    isolated on_views mergerfs
}

@test "it works on two bind mounts of one disk" {
    isolated on_views bind
}

on_other_branch() {
    mkdir -p disk/{a,b} pool
    mount -t tmpfs none disk/a
    mount -t tmpfs none disk/b
    mkdir -p disk/a/{.hypermass,.hm-consume/trash}
    put_folder p_1
    mv in/p_1 disk/b
    mergerfs -o minfreespace=1M,category.create=epmfs "$T/disk/a:$T/disk/b" pool
    once 0 pool cat
    printed p_1
    same "$err$(find disk -name 'p_*' -o -name 'payload*' -o -name '*-leaving')" ""
}

@test "a folder is deleted though a union has it on another disk than our trash" {
    need mergerfs
    isolated on_other_branch
}

# produce_as USER: folders then belong to that user, as if it ran the producer.
produce_as() {
    script hm-feed <<<"'$ROOT/contrib/hm-feed' \"\$@\" && chown -R $1 in"
}

on_share_of_root() {
    overlay /etc
    add_tester
    mkdir disk share
    bindfs --force-user=root --perms=a+rwX disk share
    umask 0
    produce_as tester
    main_job share
}

@test "a user archives to a share that shows every file as root's" {
    need bindfs
    isolated on_share_of_root
}

# The server runs as the user, at the other end of a pipe.
on_sshfs() {
    overlay /etc
    mkdir remote share
    add_tester
    script server <<<"exec ${user[*]} /usr/lib/openssh/sftp-server"
    sshfs -o ssh_command=server,allow_other "host:$T/remote" share
    [[ $1 == tester ]] || user=(env)
    produce_as "$1"
    main_job share
}

@test "root and a user archive to sshfs, which lets neither give a file away" {
    need sshfs /usr/lib/openssh/sftp-server
    isolated on_sshfs root
    rm -rf in remote share
    isolated on_sshfs tester
}

on_exfat() {
    overlay /etc
    add_tester
    mkdir stick
    truncate -s 16M "$FAR/disk.img"
    mkfs.exfat "$FAR/disk.img" >/dev/null
    mount -t exfat-fuse -o loop "$FAR/disk.img" stick
    produce_as tester
    main_job stick
}

@test "a user archives to exFAT" {
    need mkfs.exfat mount.exfat-fuse
    isolated on_exfat
}

seen_twice() {
    mkdir disk view
    mv in disk
    ln -s disk/in in
    put p_1.json
    put_folder p_2
    "$@" "$T/disk" view
    for pair in "view/in disk/in" "disk/in view/in"; do
        for option in --archive --dead-letter; do
            # shellcheck disable=SC2086
            once 2 $option $pair note
            has "$err" "is DIR"
        done
    done
    holds disk/in p_1.json p_2
    [[ ! -e log && ! -e in/.hm-consume/archive ]]

    # The same, when the view appears only after the start.
    mkdir store
    once 4 -a store disk/in -c "$* '$T/disk/in' store"
    holds disk/in p_1.json p_2
}

@test "an archive that is DIR through another mount is refused, and all is kept" {
    need bindfs mergerfs
    for view in "mergerfs -o minfreespace=1M,nonempty" "bindfs -o nonempty" "mount --bind"; do
        # shellcheck disable=SC2086
        isolated seen_twice $view
        rm -rf in disk view store
        mkdir -p in/.hypermass
    done
}

unmounted() {
    mkdir -p nas elsewhere
    mount "$@" nas
    start -i 20ms -a nas/x/store in note
    put p_1.json
    await holds nas/x/store p_1.json
    umount --lazy nas
    put p_2.json
    ends 4
    has "$(<run.err)" "$T/nas/x/store" unmounted
    same "$(ls -A nas)" ""
    holds in p_2.json
    rm in/p_2.json
}

@test "an archive that is unmounted halts the run, and is not made again underneath" {
    isolated unmounted -t tmpfs none
    isolated unmounted --bind elsewhere
}

on_one_small_disk() {
    mkdir disk store
    mount -t tmpfs -o size=8m none disk
    mkdir -p disk/in/.hypermass disk/store
    mount --bind disk/in in
    mount --bind disk/store store
    head -c 5000000 /dev/zero >in/p_1.json
    for _ in 1 2 3; do
        once 4 -a store in note
        has "$err" "No space left"
    done
    mount -o remount,size=16m disk
    once 0 -a store in note
    logged p_1
    holds store p_1.json
}

@test "a copy that cannot fit beside its source runs the handler once, however often we try" {
    isolated on_one_small_disk
}

on_full_ext4() {
    mkfs.ext4 -q -m 0 "$FAR/disk.img" 8M
    mount -o loop "$FAR/disk.img" in
    mkdir in/.hypermass
    put p_1.json p_3.json
    put_folder p_2
    for size in 64k 1k; do dd if=/dev/zero of=in/filler bs=$size oflag=append,sync conv=notrunc 2>/dev/null || true; done
    once 4 -j 4 --ordered in cat
    truncate -s "-$(sed -n 's/.* free \([0-9]*\) KiB.*/\1/p' <<<"$err")K" in/filler
    once 0 -j 4 --ordered -a store in cat
    printed p_1 p_2 p_3
}

@test "a full ext4 disk drains once what the message asks for has been freed" {
    need mkfs.ext4
    isolated on_full_ext4
}

# Inodes of 128 bytes have no room for fractions of a second.
on_whole_seconds() {
    mkfs.ext4 -q -I 128 "$FAR/disk.img" 8M 2>/dev/null
    mount -o loop "$FAR/disk.img" in
    echo p_1 >in/p_1.json
    # With the clock set back, the entry stays new however slow this machine is.
    at_time -3600 0 --once in -c 'cat; [[ -e seen ]] || { touch seen; write-unseen new in/p_1.json; }'
    printed p_1 new
}

@test "where times have whole seconds, a rewrite in the second of the arrival is delivered" {
    need mkfs.ext4
    isolated on_whole_seconds
}

notes_on_btrfs() {
    truncate -s 300M "$FAR/disk.img"
    mkfs.btrfs -q "$FAR/disk.img" >/dev/null
    mount -o loop "$FAR/disk.img" in
    mkdir in/.hypermass
    put p_1.json
    put_folder p_2
    exits 0 env "${injected[@]}" hm-consume --once -a in/store in true
    # Each entry's note is made, and then synced, before the entry moves.
    steps=$(awk -F '\t' '/\/unflushed\.[^\/]*\/a[0-9a-f]+_[12]/ && $1 == "linkat" { print "note" }
        $1 == "fsync" && $2 ~ /\/unflushed\.[^\/]*$/ { print "sync" }
        $1 == "rename" && $3 ~ /\/store\/p_/ { print "move" }' trace | words)
    same "$steps" "note sync move note sync move"
}

@test "on btrfs a note is synced before its entry is renamed into the archive" {
    need mkfs.btrfs
    isolated notes_on_btrfs
}

mounted_inside() {
    put_folder p_1
    mkdir precious in/p_1/mounted
    touch precious/file
    mount --bind precious in/p_1/mounted
    once 4 in true
    has "$err" "mount point" --no-copy
    once 0 --no-trash --no-copy in true
    has "$err" "mount point"
    [[ -e precious/file ]]
}

@test "a bind mount from the same disk, inside a handled folder, is not emptied" {
    isolated mounted_inside
}

unproven_alias() {
    mkdir view
    bindfs in view
    put p_1.json
    once 0 --after p_1 in true
    # This fails the file that would have shown at the start that DEST is DIR, as a full disk does.
    enospc=28
    exits 4 env "${injected[@]}" INJECT=create:1:$enospc INJECT_PATH=/hm-consume. hm-consume --once -a view in true
    grep '^!' trace
    has "$err" "under another name"
    holds in p_1.json
}

@test "a DEST that is DIR in disguise is found before a duplicate is dropped, if not at the start" {
    need bindfs
    isolated unproven_alias
}

as_another_user() {
    overlay /etc
    add_tester
    put p_1.json
    put_folder p_2
    chmod a+w in/p_2
    survives_harm
}

@test "a handler cannot harm the payloads of a producer that runs as another user" {
    isolated as_another_user
}

on_cloning_disk() {
    truncate -s 300M "$FAR/$1.img"
    "mkfs.$1" -q "$FAR/$1.img" >/dev/null
    mount -o loop "$FAR/$1.img" in
    head -c 20000000 /dev/urandom >big.bin
    hm-feed --folder --id p_1 in big.bin
    once 0 -a in/store in -c 'for path in "$1" "${1%/*}/payload.bin"; do filefrag -v "$path" | grep -m 1 -o shared; done
        cmp "$1" big.bin; echo spoiled 1<>"$1"'
    printed shared shared
    cmp in/store/p_1/payload.bin big.bin
}

@test "on XFS and btrfs the copies are clones, which a write does not get through" {
    need mkfs.xfs mkfs.btrfs filefrag
    isolated on_cloning_disk xfs
    isolated on_cloning_disk btrfs
}
