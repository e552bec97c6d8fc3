# A scenario is a list of traits; support/power.py gives each its meaning.
load ../support/helpers

cut_power() {
    need mkfs.ext4 mkfs.xfs mkfs.btrfs bindfs
    isolated python3 "$SUPPORT/power.py" "$@" >figures
    sed 's/^/# /' figures >&3
}

@test "after a power cut, every payload's output is there: deleted, archived or on a second disk" {
    cut_power 2 {file,folder+xfs}{,+notrash,+outside,+archive+skip,+archive+skip+far}
}

@test "so it is with batches, jobs and workers" {
    cut_power 2 {file+xfs,folder}+{batch,jobs+outside,worker,batch+group+archive+far+skip} file+jobs+ordered+outside
}

@test "a dead letter survives, and does not come back" {
    cut_power 2 {file,folder+xfs}+dead
}

@test "a live arrival seldom loses its own bytes, and then not in silence" {
    cut_power 3 {file,folder}+live{,+xfs,+archive}
}

@test "under --sync only what was in flight comes back, and after an exit nothing does" {
    cut_power 2 {file,folder+xfs}+{sync,sync+archive+far,exit,exit+archive+far} file+sync+{batch+archive,jobs}
}

@test "a commit during a flush comes back, as does all after a cut during the recovery" {
    cut_power 2 {file,folder+xfs}+{during,twice,twice+archive+far+skip}
}

@test "what a handler leaves beside its copy survives, and removing the copy loses nothing" {
    cut_power 2 {file,folder+xfs}+harm{,+exit,+batch,+sync}
}

@test "output on another disk is flushed, wherever the handler is run from" {
    cut_power 2 {file,folder+xfs,file+btrfs}+bypath{,+exit} file+bypath+{sync,killed}
}

@test "so is output on the disk behind a FUSE mount" {
    cut_power 2 {file,folder}+fuse{,+exit,+sync} file+fuse+bypath+exit
}

@test "what a disk lost when it dropped out comes back in the same boot" {
    cut_power 2 {file,folder+xfs}+drop{,+archive}
}

@test "a cut is not taken for a kill where there is no boot id" {
    cut_power 2 {file,folder+xfs}+noboot
}

@test "on btrfs an entry does not reach the archive without its note" {
    cut_power 3 {file,folder}+btrfs{,+archive+dead,+archive+skip+destsync}
}
