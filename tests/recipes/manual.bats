# Runs each recipe of hm-consume-recipes(7) as it is printed.
load ../support/helpers

PAGE=$ROOT/man/hm-consume-recipes.7

# recipe HEADING [STATUS]: ./load.py logs what it is given, unless the test has its own.
recipe() {
    local commands
    commands=$(sed -n "/^\.Ss $1/,/^\.S[sh]/p" "$ROOT/man/hm-consume-recipes.7" | literals)
    [[ -n $commands ]]
    commands=${commands/-retries [12]0/-retries 3}
    [[ -e load.py ]] || printf '#!/bin/sh\nexec cat >>"%s/log"\n' "$T" >load.py
    chmod +x load.py
    # A recipe that follows the stream would never end.
    script hm-consume <<<'[[ $1 != --check* ]] || exec "$HM_BUILD/hm-consume" "$@"
        exec "$HM_BUILD/hm-consume" --once --retry-delay 1ms $MORE "$@"'
    HOME=$T dir=$T/in exits "${2:-0}" bash -ec "$commands"
}

@test "every recipe has a test" {
    while read -r heading; do
        grep -q " recipe \"$heading\"" "$BATS_TEST_FILENAME"
    done < <(sed -n 's/^\.Ss //p' "$PAGE")
}

@test "SQLite gets each payload once, however often it comes" {
    for _ in 1 2; do
        put "p_1'.json" p_2.json
        recipe "SQLite, exactly once"
    done
    exits 0 python3 -c 'import sqlite3; print(*sqlite3.connect("payloads.db").execute("SELECT * FROM t"))'
    printed "(\"p_1'\", b\"p_1'\\n\") ('p_2', b'p_2\\n')"
}

@test "SQLite takes neither a cut payload nor other bytes, and its outage makes no dead letter" {
    put p_1.json
    recipe "SQLite, exactly once"
    put p_2.json
    once 1 --dead-letter dead in -c 'head -c 2 | python3 store.py'
    has "$err" "status 75"
    echo other >in/p_1.json
    recipe "SQLite, exactly once" 1
    has "$err" "other bytes"
    once 1 --dead-letter dead in -c 'mv payloads.db away; mkdir payloads.db; python3 store.py'
    has "$err" "unable to open" "status 75"
}

@test "a CSV batch has one header" {
    printf 'a,b\n1,2' >in/p_1.csv
    printf 'a,b\n3,4\n' >in/p_2.csv
    recipe "CSV batches with headers"
    logged a,b 1,2 3,4
    printf 'a,b\n1,2\n' >in/p_1.csv
    printf 'b,a\n4,3\n' >in/p_2.csv
    recipe "CSV batches with headers" 1
    logged a,b 1,2 3,4
}

@test "only the newest snapshot is copied" {
    put p_{1..3}.json
    recipe "Only the newest snapshot"
    same "$(<latest)" p_3
    holds in
    put p_4.json
    ln -s /dev/full new
    recipe "Only the newest snapshot" 1
    same "$(<latest)" p_3
}

@test "two chained consumers each get everything, and an empty link gives no warning" {
    cp "$SUPPORT/bin/note" index.py
    put p_1.json p_2.json
    for _ in 1 2; do
        recipe "Two consumers of one stream"
        same "$err" ""
    done
    logged p_1 p_2 p_1 p_2
    holds next
}

@test "a rate-limited API is paced, and its 429 is waited out" {
    need curl
    spawn server python3 "$SUPPORT/http_server.py"
    await test -s port
    script http-post <<<"'$ROOT/contrib/handlers/http-post' \"\$1/\$((HM_ATTEMPT < 3 ? 429 : 200))\""
    mv bin/http-post .
    put p_1.json
    script sleep <<<'echo "pause $1" >>log'
    URL=http://127.0.0.1:$(<port) no_proxy=127.0.0.1 recipe "A rate-limited API"
    rm bin/sleep
    same "$(grep -c 'answered 429' <<<"$err")" 2
    logged pause 0.5
    holds in
}

@test "a date range is loaded from the archive" {
    put p_{1..3}.json
    touch -d 2026-09-30T23:59:59Z in/p_1.json
    touch -d 2026-10-01T00:00:00Z in/p_2.json
    touch -d 2026-11-01T00:00:00Z in/p_3.json
    once 0 -a 'done' in true
    recipe "A date range from the archive"
    logged p_2
}

@test "an archive is compressed, pruned and read back" {
    put p_1.json p_2.json p_4.json
    put_folder p_0 p_3
    touch -d '-100 days' in/p_0 in/p_1.json
    touch -d '-10 days' in/p_2.json in/p_3
    once 0 -a 'done' in true
    recipe "A compressed and pruned archive"
    holds 'done' p_2.json.gz p_3 p_4.json
    logged p_2 p_3 p_4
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
    once 0 -a 'done' in true
    printf '#!/bin/sh\necho noise; ! grep -q p_2\n' >load.py
    recipe "Which archived payloads a new handler fails on"
    same "$out" "p_2 1"
    holds 'done' p_{1..3}.json
}

@test "DuckDB packs payloads of both layouts and any keys, and a failure keeps them all" {
    need duckdb
    for number in {10..49}; do echo "{\"n\": $number}" >"in/p_$number.json"; done
    echo '{"n": 50, "late": "key"}' >source.json
    hm-feed --folder --id p_50 in source.json
    echo '{"n": ' >in/p_51.json
    recipe "A few large Parquet files" 1
    rm in/p_51.json
    (ulimit -f 1 && trap '' XFSZ && not hm-consume -1 -b 99 in -c 'duckdb -bail <pack.sql')
    same "$(ls lake)" ""
    recipe "A few large Parquet files"
    cp 'done/p_10.json' in
    recipe "A few large Parquet files"
    same "$(duckdb -csv -noheader -c "SELECT count(*), count(DISTINCT filename), max(late)
        FROM read_parquet('lake/*.parquet', union_by_name = true)")" 42,41,key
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

@test "the log is rotated under a running consumer" {
    need logrotate
    put p_1.json
    recipe "Rotating the log"
    put p_2.json p_3.json
    hm-consume -v in -c '[[ $HM_PAYLOAD_ID == p_2 ]] || logrotate -f --state .rotated rotate.conf' 2>>load.log
    has "$(<load.log.1)" p_1 p_2
    same "$(cut -d ' ' -f 3 load.log)" p_3
}

@test "a payload that needs too much memory becomes a dead letter, which the probe reports" {
    printf '#!/usr/bin/env python3\nbytearray(int(input()))\n' >load.py
    echo 1000 >in/p_1.txt
    recipe "A probe and a memory cap in a container"
    echo 2000000000 >in/p_2.txt
    recipe "A probe and a memory cap in a container" 6
    has "$err" MemoryError
    holds dead p_2.txt
    recipe "A probe and a memory cap in a container" 1
    has "$out" "1 dead letter"
}
