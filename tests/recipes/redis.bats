load ../support/helpers

HANDLER=$ROOT/contrib/handlers/redis-stream

redis() { redis-cli -s "$T/redis.sock" --raw "$@"; }

serve() {
    need redis-server redis-cli
    spawn server redis-server --port 0 --unixsocket "$T/redis.sock" --dir "$T" \
        --appendonly yes --appendfsync always
    server=$pid
    await eval '[[ $(redis PING) == PONG ]]'
}

@test "two readers share each payload once, though the server is killed part-way" {
    serve
    redis XGROUP CREATE orders loaders 0 MKSTREAM
    put p_{10..49}.json
    touch go.p_{10..29}
    script reader <<'END'
while [[ ! -e stop && -d $T ]]; do
    mapfile -t entry < <(redis-cli -s redis.sock --raw XREADGROUP GROUP loaders "$1" \
        BLOCK 50 COUNT 1 STREAMS orders '>' 2>/dev/null)
    [[ ${entry[2]-} == id ]] || continue
    echo "${entry[3]}=${entry[5]}"
    redis-cli -s redis.sock XACK orders loaders "${entry[1]}" >/dev/null
    # Leave the other reader its turn.
    until [[ -s one.out && -s two.out || ! -d $T ]]; do sleep 0.01; done
done
END
    spawn one reader one
    spawn two reader two
    start --once -r forever --retry-delay 20ms in -c "gate; '$HANDLER' orders -s redis.sock"
    consumer=$pid
    await eval '(($(cat one.out two.out | wc -l) == 20))'
    kill -KILL "$server"
    ends 137 "$server"
    touch go
    await grep "p_30.json: .*status 75" run.err
    holds in p_{30..49}.json

    serve
    ends 0 "$consumer"
    put p_10.json p_49.json
    once 0 in "$HANDLER" orders -s redis.sock
    same "$(redis XLEN orders)" 40
    await eval '(($(cat one.out two.out | wc -l) == 40))'
    touch stop
    same "$(sort one.out two.out | words)" "$(for id in p_{10..49}; do echo "$id=$id"; done | words)"
}

@test "bytes arrive intact, and an error reply commits nothing and marks nothing as seen" {
    serve
    head -c 100000 /dev/urandom >random.bin
    hm-feed --id p_1 in random.bin
    redis SET orders "not a stream"
    once 1 in "$HANDLER" orders -s redis.sock
    has "$err" WRONGTYPE "status 75"
    redis DEL orders
    once 0 in "$HANDLER" orders -s redis.sock
    same "$(redis EVAL 'return redis.sha1hex(redis.call("XRANGE", "orders", "-", "+")[1][2][4])' 0)" \
        "$(sha1sum <random.bin | cut -c1-40)"
}

@test "a payload that is too large for the server fails, and says so" {
    serve
    redis CONFIG SET proto-max-bulk-len 1mb
    truncate -s 2M in/p_1.json
    once 6 --dead-letter dead in "$HANDLER" orders -s redis.sock
    has "$err" "over the server's proto-max-bulk-len"
}

@test "a server that evicts keys, and input that was cut short, are outages" {
    serve
    put p_1.json
    once 1 --dead-letter dead in -c "head -c 2 | '$HANDLER' orders -s redis.sock"
    has "$err" "ended early" "status 75"
    redis CONFIG SET maxmemory 100mb maxmemory-policy allkeys-lru
    once 1 --dead-letter dead in "$HANDLER" orders -s redis.sock
    has "$err" noeviction "status 75"
    same "$(redis XLEN orders)" 0
}

@test "other bytes under a known id are added, and an id without a digest counts as known" {
    serve
    redis SADD '{orders}:ids' p_0
    put p_0.json p_1.json
    once 0 in "$HANDLER" orders -s redis.sock
    echo other >in/p_1.json
    once 0 in "$HANDLER" orders -s redis.sock
    same "$(redis XRANGE orders - + | grep -v -- - | words)" "id p_1 body p_1  id p_1 body other "
}

@test "a user who may not ask whether the server evicts is refused, and told what to grant" {
    serve
    put p_1.json
    redis ACL SETUSER loader on nopass '~*' +@all -@dangerous
    as_loader=("$HANDLER" orders -s redis.sock --user loader --pass any --no-auth-warning)
    once 1 --dead-letter dead in "${as_loader[@]}"
    has "$err" +info "status 75"
    same "$(redis XLEN orders)" 0
    redis ACL SETUSER loader +info
    once 0 in "${as_loader[@]}"
    same "$(redis XLEN orders)" 1
}
