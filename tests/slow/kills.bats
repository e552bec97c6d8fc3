# A scenario is a list of traits; support/sweep.py gives each its meaning.
load ../support/helpers

@test "a kill at any point of a deletion loses nothing" {
    driver sweep kill {file,folder}{,+sync}
}

@test "a kill at any point of archiving loses nothing, on this filesystem or another" {
    driver sweep kill {file,folder}+archive{,+far,+sync}
}

@test "a kill while archiving onto a taken name loses neither payload" {
    driver sweep kill {file,folder}+archive{,+far}+{same,taken} folder+archive+bare \
        {file,folder}+archive+same+skip
}

@test "a kill at any point of a retry or a dead letter loses nothing" {
    driver sweep kill {file,folder}+dead{,+far,+taken,+retry}
}

@test "a kill at any point under --jobs or --worker loses nothing" {
    driver sweep kill {file,folder+archive+far}+{jobs,worker,jobs+worker} file+dead+worker
}

@test "any failing call in a deletion is reported, and loses nothing" {
    driver sweep error file folder+sync
}

@test "any failing call in archiving is reported, and loses nothing" {
    driver sweep error {file,folder}+archive{,+far}
}

@test "any failing call in archiving onto a taken name is reported, and loses nothing" {
    driver sweep error file+archive+far+taken folder+archive+{taken,bare} file+archive+same+skip
}

@test "any failing call in a dead letter is reported, and loses nothing" {
    driver sweep error file+dead+retry+taken folder+dead+far
}

@test "any failing call under --jobs or --worker is reported, and loses nothing" {
    driver sweep error file+{jobs,worker}
}

@test "a copy is on the disk before its source goes" {
    driver sweep order {file,folder}+{archive+far,dead+far,archive+same}
}

@test "--sync has each commit on the disk before the next handler starts" {
    driver sweep order {file,folder}+sync{,+archive,+archive+far,+dead}
}
