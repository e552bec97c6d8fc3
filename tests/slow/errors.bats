# A scenario is a list of traits; support/sweep.py gives each its meaning.
load ../support/helpers

@test "any failing call in a deletion is reported, and loses nothing" {
    driver sweep error file+remembered folder+sync file+notrash
}

@test "any failing call in archiving is reported, and loses nothing" {
    driver sweep error {file,folder}+archive{,+far}
}

@test "any failing call in archiving onto a taken name is reported, and loses nothing" {
    driver sweep error file+archive+far+taken folder+archive+{taken,bare} file+archive+same+skip
}

@test "any failing call in a dead letter is reported, and loses nothing" {
    driver sweep error file+dead+retry+taken+capture folder+dead+far
}

@test "any failing call under --jobs, --ordered, --worker or --batch is reported, and loses nothing" {
    driver sweep error file+{jobs,jobs+ordered+pipe,worker,batch+archive+far}
}

@test "any failing call in a requeue is reported, and loses nothing" {
    driver sweep error file+requeue+{same,shared} folder+requeue+far
}

@test "any failing change in a batch that shares one flush is reported, and loses nothing" {
    driver sweep error file+batch+group+archive+{inward,sync}
}

@test "any failing call in a redo, or in the recovery after a reboot, is reported, and loses nothing" {
    driver sweep error folder+redo file+redo+archive+{replayed,far} file+reboot
}

@test "any failing call around the handler's copy loses no entry and no leftover" {
    driver sweep error {file,folder}+leave file+leave+batch file+nocopy
}
