load ../support/helpers

serve() {
    need curl
    spawn server python3 "$SUPPORT/http_server.py"
    await test -s port
    url=http://127.0.0.1:$(<port)
    export no_proxy=127.0.0.1
}

post() { once "$1" in "$ROOT/contrib/handlers/http-post" "${@:2}"; }

@test "each payload is posted byte for byte, with its id as the idempotency key" {
    serve
    head -c 100000 /dev/urandom >random.bin
    hm-feed --folder --id p_1 in random.bin
    post 0 "$url/201"
    cmp random.bin posted/p_1
    same "$(<content-type)$out$err" application/octet-stream
    put p_2.json
    post 0 -H 'Content-Type: application/json' "$url/200"
    same "$(<content-type)" application/json
}

@test "429, 5xx and a broken or refused connection are temporary" {
    serve
    put p_1.json
    for path in 429 500 503 drop; do
        post 1 "$url/$path"
        has "$err" "status 75"
    done
    kill "$pid"
    ends 143
    post 1 "$url/200"
    has "$err" "status 75"
}

@test "other errors, and redirects, are failures that are not temporary" {
    serve
    put p_1.json
    for target in "$url/301" "$url/400" "$url/404" nonsense://; do
        post 1 "$target"
        has "$err" "exited with status 1"
    done
}

@test "an id cannot add a header" {
    serve
    put $'p_1\r\nX-Evil: 1.json'
    post 1 "$url/200"
    same "$(ls posted)" ""
}
