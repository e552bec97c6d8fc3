load ../support/helpers

HANDLERS=$ROOT/contrib/handlers

# saves COMMAND...: the worker saves each payload, and takes a missing or full DEST for an outage.
saves() {
    export LC_ALL=C.UTF-8
    head -c 100000 /dev/urandom >random.bin
    hm-feed --folder --id p_1 in random.bin
    put 'p_2 "é\n.json'
    once 1 --worker --dead-letter dead in "$@" saved
    has "$err" "p_1: the worker answered tempfail: " saved
    mkdir saved
    ln -s /dev/full saved/.p_1.bin
    once 1 --worker --dead-letter dead in "$@" saved
    has "$err" "p_1: the worker answered tempfail: "
    holds saved
    rm saved/.p_1.bin
    echo stale >saved/p_1.bin
    once 0 --worker in "$@" saved
    same "$err" ""
    cmp random.bin saved/p_1.bin
    same "$(<'saved/p_2 "é\n.json')" 'p_2 "é\n'
    holds in
}

@test "the Python worker saves payloads and reports failures" {
    saves "$HANDLERS/worker.py"
}

@test "the shell worker saves payloads and reports failures" {
    saves "$HANDLERS/worker.sh"
}

@test "the Java worker saves payloads and reports failures" {
    need javac
    [[ -e /usr/share/java/gson.jar ]] || unavailable libgoogle-gson-java
    saves java -cp /usr/share/java/gson.jar "$HANDLERS/Worker.java"
}

@test "the C# worker saves payloads and reports failures" {
    need mcs mono
    mcs -warnaserror -r:System.Runtime.Serialization -out:Worker.exe "$HANDLERS/Worker.cs"
    saves mono Worker.exe
}
