# Runs each recipe of hm-consume-recipes(7) as it is printed.
load ../support/helpers

PAGE=$ROOT/man/hm-consume-recipes.7

# recipe HEADING: ./load.py logs what it is given, unless the test has its own.
recipe() {
    local commands
    commands=$(sed -n "/^\.Ss $1/,/^\.S[sh]/p" "$ROOT/man/hm-consume-recipes.7" | literals)
    [[ -n $commands ]]
    [[ -e load.py ]] || printf '#!/bin/sh\nexec cat >>"%s/log"\n' "$T" >load.py
    chmod +x load.py
    # A recipe that follows the stream would never end.
    script hm-consume <<<'exec "$HM_BUILD/hm-consume" --once --retry-delay 1ms "$@"'
    HOME=$T dir=$T/in exits 0 bash -ec "$commands"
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

@test "a CSV batch has one header" {
    printf 'a,b\n1,2' >in/p_1.csv
    printf 'a,b\n3,4\n' >in/p_2.csv
    recipe "CSV batches with headers"
    logged a,b 1,2 3,4
}

@test "only the newest snapshot is copied" {
    put p_{1..3}.json
    recipe "Only the newest snapshot"
    same "$(<latest)" p_3
    holds in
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
    printf '#!/bin/sh\necho "$HM_PAYLOAD_ID:$(cat)"\n' >load.py
    add_tester
    install -m 600 key /run/key
    printf '%s\n' "HostKey /run/key" "AuthorizedKeysFile $T/key.pub" "StrictModes no" 'AcceptEnv HM_*' >sshd_config
    printf '%s\n' "User tester" "IdentityFile /run/key" "StrictHostKeyChecking no" "UserKnownHostsFile /dev/null" \
        "ProxyCommand /usr/sbin/sshd -i -f $T/sshd_config" >ssh_config
    script ssh <<<'((HM_ATTEMPT < 3)) || exit 1; exec /usr/bin/ssh -F ssh_config "$@"'
    recipe "A handler over ssh"
    printed p_1:p_1
}

@test "a handler over ssh gets the payload and the variables" {
    need ssh /usr/sbin/sshd
    put p_1.json
    isolated over_ssh
}

@test "a handler in a container gets them, from a stand-in that passes on only what it is told to" {
    script docker <<'END'
variables=() input=/dev/null
while (($# > 1)); do
    case $1 in
    --env) variables+=("$2=${!2}") ;;
    --interactive) input=/dev/stdin ;;
    esac
    shift
done
env -i "${variables[@]}" sh -c 'echo "$HM_PAYLOAD_ID:$(cat)"' <$input
END
    put p_1.json
    recipe "A handler in a container"
    printed p_1:p_1
}
