# Runs each recipe of hm-consume-recipes(7) as it is printed.
load ../support/helpers

PAGE=$ROOT/man/hm-consume-recipes.7

# recipe HEADING [STATUS]: ./load.py logs what it is given, unless the test has its own.
recipe() {
    local commands
    commands=$(sed -n "/^\.Ss $1/,/^\.S[sh]/p" "$ROOT/man/hm-consume-recipes.7" | literals)
    [[ -n $commands ]]
    commands=${commands/from=2026-12-28T14:00 to=2026-12-28T15:00/${WINDOW-}}
    commands=${commands/-retries [12]0/-retries 3}
    commands=${commands/https:\/\/example.com\/orders/${URL-}}
    [[ -e load.py ]] || printf '#!/bin/sh\nexec cat >>"%s/log"\n' "$T" >load.py
    chmod +x load.py
    # A recipe that follows the stream would never end.
    script hm-consume <<<'[[ $1 != --@(check*|redo|requeue) ]] || exec "$HM_BUILD/hm-consume" "$@"
        exec "$HM_BUILD/hm-consume" --once --retry-delay 1ms $MORE "$@"'
    HOME=$T dir=$T/in exits "${2:-0}" bash -ec "$commands"
}

@test "every recipe has a test" {
    while read -r heading; do
        grep -q " recipe \"$heading\"" "$BATS_TEST_FILENAME"
    done < <(sed -n 's/^\.Ss //p' "$PAGE")
}

put_both_layouts() {
    put p_1.json p_3.json
    put_folder p_2 p_4
}

@test "each payload is copied, and a copy that fails keeps its entry" {
    put_both_layouts
    mkdir in.out
    ln -s /dev/full in.out/p_2.json
    recipe "Copy each payload to a folder" 1
    holds in p_2 p_3.json p_4
    rm in.out/p_2.json
    recipe "Copy each payload to a folder"
    same "$(cd in.out && grep . -- * | words)" "p_1.json:p_1 p_2.json:p_2 p_3.json:p_3 p_4.json:p_4"
}

@test "CSV is appended under one header, and never under another" {
    printf 'a,b\n1,2' >in/p_1.csv
    printf 'a,b\n3,4\n' >rows.csv
    hm-feed --folder --id p_2 in rows.csv
    printf 'b,a\n6,5\n' >in/p_3.csv
    ln -s "$ROOT/contrib/handlers/csv-append" .
    recipe "Append CSV to one file" 1
    has "$err" "other columns"
    same "$(words in.csv)" "a,b 1,2 3,4"
}

@test "JSON is posted, and an error, a redirect or no answer keeps it" {
    need curl
    spawn server python3 "$SUPPORT/http_server.py"
    await test -s port
    put_both_layouts
    export no_proxy=127.0.0.1
    for answer in drop 500 308; do
        URL=http://127.0.0.1:$(<port)/$answer recipe "POST JSON" 1
        holds in p_1.json p_2 p_3.json p_4
    done
    has "$err" "said 308"
    rm posted/*
    URL=http://127.0.0.1:$(<port)/201 recipe "POST JSON"
    same "$(cat posted/* content-type | words)" "p_1 p_2 p_3 p_4 application/json"
}

@test "a script gets each payload's name, and its failure keeps the entry" {
    put_both_layouts
    printf '%s\n' '#!/usr/bin/env python3' 'import os, shutil, sys' \
        'shutil.copyfile(sys.argv[1], "out/" + os.path.basename(sys.argv[1]))' >load.py
    recipe "A script that takes a file name" 1
    mkdir out
    recipe "A script that takes a file name"
    holds out p_{1..4}.json
}

@test "a bad hour is listed and redone, and what came before it is not" {
    put p_0.json
    at_time -3700 0 --once in true
    put_both_layouts
    once 0 in true
    recipe "Redo a bad hour"
    same "$(cut -f 2 <<<"$out" | words)" "p_1.json p_2 p_3.json p_4 p_1.json p_2 p_3.json p_4"
    holds in p_1.json p_2 p_3.json p_4
}

@test "a dead letter of either layout is given up, and the others stay" {
    id=p_001m4dh7t0hh8xpngcphahtex2g
    for arrival in "put $id.json p_1.json" "put_folder $id"; do
        $arrival
        once 6 --dead-letter in.dead in false
        recipe "Give up on a dead letter"
        same "$(find in.dead -name 'p_0*')" ""
        status_is '.deadLetters == 1'
    done
}

@test "a stream moves with its backlog, trash and dead letters" {
    put p_1.json
    once 0 -a in.done in true
    put_folder p_2 p_3
    echo 1 >fail.p_3
    once 6 --dead-letter in.dead in note
    put p_4.json
    mkdir streams
    recipe "Move a stream to another path or machine"
    exits 6 hm-consume --redo 1h streams/in
    holds streams/in p_2 p_3 p_4.json
    holds streams/in.done p_1.json
}

@test "what was archived before a move is redone after it" {
    mkdir -p old/.hypermass
    echo p_1 >old/p_1.json
    once 0 -a old.done old true
    rm -r in
    mv old in
    mv old.done in.done
    recipe "Redo after a stream has moved"
    holds in p_1.json
    holds in.done
}

@test "only a window of time is redone, and an empty window redoes nothing" {
    for hours in 3 2 1; do
        put "p_$hours.json"
        at_time $((-3600 * hours)) 0 --once in true
    done
    ago() { date -ud "-$1 minutes" +%FT%R; }
    WINDOW="from=$(ago 110) to=$(ago 90)" recipe "Redo only a window of time"
    holds in
    WINDOW="from=$(ago 150) to=$(ago 90)" recipe "Redo only a window of time"
    holds in p_2.json
}

@test "a payload of either layout is shown from the trash, and stays there" {
    id=p_001m4dh7t0hh8xpngcphahtex2g
    for arrival in "put $id.json p_1.json" "put_folder $id p_1"; do
        rm -rf in/.hm-consume
        $arrival
        once 0 in true
        recipe "Look at a payload in the trash"
        printed $id
        holds in
    done
}

@test "SQLite gets each payload once, however often it comes" {
    for _ in 1 2; do
        put "p_0a'.json" p_2.json
        recipe "SQLite, exactly once"
    done
    exits 0 python3 -c 'import sqlite3; print(*sqlite3.connect("in.db").execute("SELECT * FROM t"))'
    printed "(\"p_0a'\", b\"p_0a'\\n\") ('p_2', b'p_2\\n')"
}

@test "SQLite takes neither a cut payload nor other bytes, and its outage makes no dead letter" {
    put p_1.json
    recipe "SQLite, exactly once"
    put p_2.json
    once 1 --dead-letter dead in -c 'head -c 2 | python3 store.py in.db'
    has "$err" "status 75"
    echo other >in/p_1.json
    recipe "SQLite, exactly once" 1
    has "$err" "other bytes"
    once 1 --dead-letter dead in -c 'mv in.db away; mkdir in.db; python3 store.py in.db'
    has "$err" "unable to open" "status 75"
}

@test "only the newest snapshot is copied" {
    put p_{1..3}.json
    recipe "Only the newest snapshot"
    same "$(<in.latest)" p_3
    holds in
    put p_4.json
    ln -s /dev/full in.latest.new
    recipe "Only the newest snapshot" 1
    same "$(<in.latest)" p_3
}

@test "two chained consumers each get everything, and an empty link gives no warning" {
    cp "$SUPPORT/bin/note" index.py
    put p_1.json p_2.json
    for _ in 1 2; do
        recipe "Two consumers of one stream"
        same "$err" ""
    done
    logged p_1 p_2 p_1 p_2
    holds in.next
}

@test "an archive is pruned by the time of publication" {
    put_both_layouts
    touch -d '-100 days' in/p_1.json in/p_2
    touch -d '-80 days' in/p_3.json
    once 0 -a in.done in true
    recipe "A pruned archive"
    holds in.done p_3.json p_4
}

# The server listens nowhere: ssh starts it on a pipe.
over_ssh() {
    overlay /etc
    mount -t tmpfs none /run
    mkdir /run/sshd
    ssh-keygen -qt ed25519 -N '' -f key
    printf '#!/bin/sh\necho "$HM_PAYLOAD_ID:$(wc -c)" >>log\n' >load.py
    add_tester
    install -m 600 key /run/key
    printf '%s\n' "HostKey /run/key" "AuthorizedKeysFile $T/key.pub" "StrictModes no" 'AcceptEnv HM_*' >sshd_config
    printf '%s\n' "User tester" "IdentityFile /run/key" "StrictHostKeyChecking no" "UserKnownHostsFile /dev/null" \
        "ProxyCommand $T/bin/link" >ssh_config
    # The first attempt finds no server, and the second loses its link after 1 MB.
    script link <<END
case \$HM_ATTEMPT in
1) exit ;;
2) stdbuf -o0 head -c 1000000 | /usr/sbin/sshd -i -f $T/sshd_config ;;
*) exec /usr/sbin/sshd -i -f $T/sshd_config ;;
esac
END
    script ssh <<<'exec /usr/bin/ssh -F ssh_config "$@"'
    MORE="--dead-letter dead" recipe "A handler over ssh"
    logged p_1:5000000
    same "$(grep -c 'status 255' <<<"$err")" 2
}

@test "a handler over ssh gets the variables, and never a payload that the link has cut" {
    need ssh /usr/sbin/sshd
    truncate -s 5000000 in/p_1.json
    isolated over_ssh
}

@test "a handler in a container gets them, from a stand-in that passes on only what it is told to" {
    script docker <<'END'
variables=() input=/dev/null
while [[ $1 != loader ]]; do
    case $1 in
    --env) variables+=("$2=${!2}") ;;
    --interactive) input=/dev/stdin ;;
    esac
    shift
done
# The first attempt loses its input half way.
head -c $((HM_ATTEMPT == 1 ? 2 : 99)) $input | env -i "${variables[@]}" "${@:2}"
END
    literals <"$PAGE" | sed -n '/^cat >whole/,/^chmod/p' | sh
    printf '#!/bin/sh\necho "$HM_PAYLOAD_ID:$(cat)"; [ $HM_PAYLOAD_ID = p_1 ]\n' >load.py
    put p_1.json p_2.json
    MORE="--dead-letter dead" recipe "A handler in a container" 6
    printed p_1:p_1 p_2:p_2
    holds dead p_2.json
}

@test "Docker without its daemon makes no dead letter" {
    need docker
    put p_1.json
    DOCKER_HOST=unix://$T/absent.sock MORE="--dead-letter dead" recipe "A handler in a container" 1
    has "$err" absent.sock temporary
    holds in p_1.json
}

@test "the payloads that a new handler fails on are listed, and the archive stays" {
    put p_{1..3}.json
    once 0 -a in.done in true
    printf '#!/bin/sh\necho noise; ! grep -q p_2\n' >load.py
    recipe "Which archived payloads a new handler fails on"
    same "$out" "p_2 1"
    holds in.done p_{1..3}.json
}

@test "DuckDB packs payloads of both layouts, any keys and 43 MB, and a failure keeps them all" {
    need duckdb
    for number in {10..48}; do echo "{\"n\": $number}" >"in/p_$number.json"; done
    python3 -c 'print("{\"long\": \"%s\"}" % ("x" * 43000000))' >in/p_49.json
    echo '{"n": 50, "filename": "key"}' >source.json
    hm-feed --folder --id p_50 in source.json
    echo '{"n": ' >in/p_51.json
    recipe "A few large Parquet files" 1
    rm in/p_51.json
    (ulimit -f 100 && trap '' XFSZ && recipe "A few large Parquet files" 1)
    same "$(ls in.lake)" ""
    recipe "A few large Parquet files"
    cp in.done/p_10.json in
    recipe "A few large Parquet files"
    same "$(duckdb -csv -noheader -c "SELECT count(*), count(DISTINCT hm_path), max(filename), max(len(long))
        FROM read_parquet('in.lake/*.parquet', union_by_name = true)")" 42,41,key,43000000
}

@test "a result is published whole, and never one that would not be uploaded" {
    published=hypermass/publications/_9xQ41bTzk
    put p_1.json
    for convert in cat 'head -c 2; false' true 'head -c 104857601 /dev/zero'; do
        install /dev/stdin convert <<<"#!/bin/sh"$'\n'"$convert"
        recipe "Publishing results to another stream" 1
        # The first failure is that of the missing directory.
        mkdir -p $published
        holds $published
    done
    install /dev/stdin convert <<<$'#!/bin/sh\ntr p P'
    recipe "Publishing results to another stream"
    same "$(ls -A $published) $(cat $published/*)" "p_1.json P_1"
}

@test "a time limit lets the running handler finish, and hides no failure" {
    put p_1.json p_2.json
    # Here the handler says when the time is up.
    script timeout <<<'echo $$ >timer; exec /usr/bin/timeout "$@"'
    script load <<<'kill -ALRM "$(<timer)"
        until "$HM_BUILD/hm-consume" --status in | grep -q stopping; do sleep 0.01; done; note'
    mv bin/load load.py
    recipe "A time limit on a run"
    logged p_1
    holds in p_2.json
    ln -sf /bin/false load.py
    recipe "A time limit on a run" 1
}

@test "a payload that needs too much memory becomes a dead letter, which the probe reports" {
    printf '#!/usr/bin/env python3\nbytearray(int(input()))\n' >load.py
    echo 1000 >in/p_1.txt
    recipe "A probe and a memory cap in a container"
    echo 2000000000 >in/p_2.txt
    recipe "A probe and a memory cap in a container" 6
    has "$err" MemoryError
    holds in.dead p_2.txt
    recipe "A probe and a memory cap in a container" 1
    has "$out" "1 dead letter"
}
