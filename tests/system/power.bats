# A scenario is a list of traits; support/power.py gives each its meaning. Output goes to a file.
load ../support/helpers

cut_power() {
    need mkfs.ext4
    isolated python3 "$SUPPORT/power.py" "$@" >figures
    sed 's/^/# /' figures >&3
}

@test "a power cut leaves every entry whole: deleted, archived or on a second disk" {
    cut_power 6 {file,folder}{,+archive,+archive+far}
}

@test "under --sync it loses no output either, and brings back only what was in flight" {
    cut_power 6 {file,folder}+sync{,+archive,+archive+far}
}

@test "so it is with batches and jobs" {
    cut_power 4 {file,folder+archive+far}+batch{,+sync} file+sync+{batch+archive,jobs} \
        file+jobs+ordered{,+sync} folder+sync+jobs+ordered+batch+archive
}

@test "and with batches that share one flush" {
    cut_power 8 {file,folder}+batch+group+archive+{far,sync}
}
