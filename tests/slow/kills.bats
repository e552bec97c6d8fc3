# A scenario is a list of traits; support/sweep.py gives each its meaning.
load ../support/helpers

@test "a kill at any point of a deletion loses nothing" {
    driver sweep kill {file,folder}{,+sync} file+remembered folder+notrash
}

@test "a kill at any point of archiving loses nothing, on this filesystem or another" {
    driver sweep kill {file,folder}+archive{,+far,+sync}
}

@test "a kill while archiving onto a taken name loses neither payload" {
    driver sweep kill {file,folder}+archive{,+far}+{same,taken} folder+archive+bare \
        {file,folder}+archive+same+skip
}

@test "a kill at any point of a retry or a dead letter loses nothing" {
    driver sweep kill {file,folder}+dead{,+far,+taken,+retry} file+dead+capture
}

@test "a kill at any point under --jobs, --ordered or --worker loses nothing" {
    driver sweep kill {file,folder+archive+far}+{jobs,worker,jobs+worker} file+dead+worker \
        file+jobs+ordered+pipe
}

@test "a kill at any point of a batch leaves a suffix of it" {
    driver sweep kill folder+batch file+batch+{sync,dead,archive+same,archive+far}
}

@test "a kill at any point of a batch that shares one flush leaves a suffix of it" {
    driver sweep kill file+batch+group+archive+{inward,sync}
}

@test "a kill at any point of a requeue leaves each letter in one place or both" {
    driver sweep kill file+requeue{,+same,+shared} folder+requeue{,+far}
}

@test "a kill at any point of a redo leaves each entry in one place or both" {
    driver sweep kill {file,folder}+redo{,+archive+replayed} folder+redo+{replayed,archive+far}
}

@test "a kill at any point of the recovery after a reboot forgets no entry" {
    driver sweep kill folder+reboot file+reboot+archive{,+far}
}

@test "a kill at any point around the handler's copy loses no entry and no leftover" {
    driver sweep kill {file,folder}+leave folder+leave+{batch,jobs,sync} folder+nocopy
}
