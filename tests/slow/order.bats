# What is synced before what. support/sweep.py gives each trait of a scenario its meaning.
load ../support/helpers

@test "that flush comes after every write, and before anything is published or removed" {
    need_flush
    driver sweep order {file,folder}+batch+group+archive+{inward,sync,inward+same,sync+same}
}

@test "a copy is on the disk before its source goes" {
    driver sweep order {file,folder}+{archive+far,dead+far,archive+same} file+batch+archive+{far,same}
}

@test "--sync has the output and each commit on the disk before the next handler starts" {
    driver sweep order {file,folder}+sync{,+archive,+archive+far,+dead} \
        file+batch+sync{,+archive,+archive+far}
}

@test "nothing counts as flushed, or is freed, before a flush that follows its commit" {
    driver sweep order file folder+notrash file+archive file+dead
}
