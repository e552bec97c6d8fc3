load ../support/helpers

HANDLER=$ROOT/contrib/handlers/postgres

sql() { psql -XAtq -v ON_ERROR_STOP=1 -c "$1"; }

serve() {
    spawn server "${user[@]}" postgres -D "$FAR/data" -k "$T" -c listen_addresses=
    server=$pid
    await sql 'SELECT 1'
}

make_database() {
    PATH=$PATH:$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
    need initdb postgres psql
    unprivileged
    export PGHOST=$T PGPORT=5432 PGUSER=tester PGDATABASE=postgres
    "${user[@]}" initdb -D "$FAR/data" -U tester -A trust -E UTF8 --no-sync >/dev/null
    serve
    sql "$(sed -n 's/^# *\(CREATE TABLE\)/\1/p' "$HANDLER")"
}

stop_server() {
    kill -INT "$server"
    ends 0 "$server"
}

@test "killed at random, it leaves one row per payload, with every byte intact" {
    make_database
    for number in {100..159}; do
        printf '%s %b' "$number" "it's \"x\"; \\\\ \\\\. \n\\\\.\n:'v' \$\$ \0\xff\t" >"in/p_$number'\\.json"
    done
    : >"in/p_160'\\.json"
    expected=$(for file in in/p_*; do echo "${file:3:7}|$(md5sum <"$file" | cut -c1-32)"; done)

    RANDOM=$HM_TEST_SEED
    for number in {100..159..4}; do
        start -v in "$HANDLER"
        await test ! -e "in/p_$number'\\.json"
        # This chooses the instant of the kill; nothing waits on it.
        sleep "0.0$((RANDOM % 5))$((RANDOM % 10))"
        kill -KILL "$pid"
        ends 137
    done
    # One redelivery for certain: the row is stored, and the consumer dies before its commit.
    echo last >"in/p_161'\\.json"
    once 137 --no-verify in -c "'$HANDLER'; [[ \$1 != *p_161* ]] || kill -KILL \$PPID"
    once 0 in "$HANDLER"
    holds in
    same "$(sql 'SELECT id, md5(body) FROM payloads ORDER BY id')" \
        "$expected"$'\n'"p_161'\\|$(md5sum <<<last | cut -c1-32)"
    stop_server
}

@test "an unreachable server gives status 75, and retries outlast it" {
    make_database
    stop_server
    put p_1.json
    once 1 --dead-letter dead in "$HANDLER"
    has "$err" "status 75"
    truncate -s 5M in/p_2.json
    once 1 --batch 2 --dead-letter dead in "$HANDLER" '{}'
    has "$err" "status 75" "psql: error"
    lacks "$err" Traceback
    rm in/p_2.json
    start --once -r forever --retry-delay 20ms in "$HANDLER"
    consumer=$pid
    await grep "trying again" run.err
    serve
    ends 0 "$consumer"
    same "$(sql 'SELECT id FROM payloads')" p_1
    stop_server
}

@test "a read-only server or a missing table makes no dead letter; a row that is refused does" {
    make_database
    put p_{1..4}.json
    PGOPTIONS='-c default_transaction_read_only=on' once 1 --dead-letter dead in "$HANDLER"
    has "$err" read-only "status 75"
    PGOPTIONS='-c search_path=nowhere' once 1 --dead-letter dead in "$HANDLER"
    has "$err" "does not exist" "status 75"
    sql "ALTER TABLE payloads ADD CHECK (id <> 'p_3')"
    once 6 --batch 4 --dead-letter dead in "$HANDLER" '{}'
    holds dead p_3.json
    same "$(sql 'SELECT id FROM payloads ORDER BY id' | words)" "p_1 p_2 p_4"
    stop_server
}

@test "in batches, killed at random, it leaves one row per payload, and one transaction a batch" {
    make_database
    for number in {1000..1599}; do printf '%s\\.\n\0\xff' "$number" >"in/p_$number.json"; done
    head -c 300000 /dev/urandom >in/p_1600.json
    : >in/p_1601.json
    expected=$(cd in && md5sum p_* | sed -E 's/(.*)  (.*)\.json/\2|\1/')
    RANDOM=$HM_TEST_SEED
    for number in {1000..1399..50}; do
        start --batch 20 in "$HANDLER" --dbname=postgres '{}'
        await test ! -e "in/p_$number.json"
        # This chooses the instant of the kill; nothing waits on it.
        sleep "0.0$((RANDOM % 10))"
        kill -KILL "$pid"
        ends 137
    done
    once 137 --batch 20 in -c "'$HANDLER' \"\$@\"; kill -KILL \$PPID"
    once 0 --no-verify --batch 1000 in "$HANDLER" '{}'
    same "$(sql 'SELECT id, md5(body) FROM payloads ORDER BY id')" "$expected"
    same "$(sql "SELECT count(DISTINCT xmin::text) FROM payloads WHERE id >= 'p_1580'")" 1
    stop_server
}

@test "a payload that cannot be read to its end is not stored" {
    make_database
    put p_1.json
    script base64 <<<'printf cF8x; exit 1'
    once 1 in "$HANDLER"
    rm bin/base64
    once 1 --dead-letter dead in -c "head -c 2 | '$HANDLER'"
    has "$err" "ended early" "status 75"
    same "$(sql 'SELECT count(*) FROM payloads')" 0
    stop_server
}

@test "other bytes under a stored id are no success" {
    make_database
    put p_1.json
    once 0 in "$HANDLER"
    echo other >in/p_1.json
    once 1 in "$HANDLER"
    has "$err" "other bytes" "status 1"
    once 1 --batch 2 in "$HANDLER" '{}'
    has "$err" "other bytes" "status 1"
    stop_server
}

@test "a delivery does not read the rows that are already there" {
    make_database
    sql "INSERT INTO payloads SELECT n, 'old' FROM generate_series(1, 5000) n"
    put p_1.json p_2.json p_3.json
    once 0 --count 1 in "$HANDLER"
    once 0 --batch 2 in "$HANDLER" '{}'
    # A connection reports its counts as it ends.
    count() { sql "SELECT $1 FROM pg_stat_user_tables WHERE relname = 'payloads'"; }
    await eval '(($(count n_tup_ins) == 5003))'
    (($(count 'seq_tup_read + idx_tup_fetch') <= 10))
    stop_server
}
