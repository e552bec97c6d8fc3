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
    post 0 "$url/201/"
    cmp random.bin posted/p_1
    same "$(<content-type)$out$err" application/octet-stream
    put p_2.json
    post 0 -H 'Content-Type: application/json' "$url/200"
    same "$(<content-type)" application/json
}

@test "it posts what is on its stdin, also after a filter or a read, and through a redirect" {
    serve
    export POST=$ROOT/contrib/handlers/http-post
    for code in 200 302; do
        put "p_a$code.json"
        once 0 in -c "tr -d _ | \"\$POST\" -L $url/$code"
        put "p_b$code.json"
        once 0 in -c "read -r -N 2; \"\$POST\" -L $url/$code"
        same "$(cat posted/p_{a,b}$code | words)" "pa$code b$code"
    done
}

@test "an outage, a refused login or a wrong URL is temporary, and so no dead letter" {
    serve
    put p_1.json
    for path in 301 401 404 408 429 500 503 drop; do
        post 1 "$url/$path"
        has "$err" "status 75"
    done
    post 1
    has "$err" "status 75" "no URL"
    kill "$pid"
    ends 143
    post 1 "$url/200"
    has "$err" "status 75"
}

@test "a payload that the server rejects is a failure, with the server's text" {
    serve
    put p_1.json
    for code in 400 413 422; do
        post 1 "$url/$code"
        has "$err" "exited with status 1" "answered $code: the server's [2Jexplanation"
    done
}

@test "under -L, or location in .curlrc, the body follows every kind of redirect" {
    serve
    echo location >.curlrc
    for code in 301 302 303 307; do
        put "p_$code.json"
        post 0 -L "$url/$code"
        put "p_rc$code.json"
        CURL_HOME=$T post 0 "$url/$code"
        same "$(cat posted/p_{,rc}$code | words)" "p_$code p_rc$code"
    done
}

@test "a large payload is not held in memory" {
    need /usr/bin/time
    serve
    truncate -s 100M in/p_1.json
    once 0 in /usr/bin/time -f %M -o peak "$ROOT/contrib/handlers/http-post" "$url/200"
    same "$(stat -c %s posted/p_1)" $((100 << 20))
    (($(<peak) < 40000))
}

@test "an id cannot add a header" {
    serve
    put $'p_1\r\nX-Evil: 1.json'
    post 1 "$url/200"
    same "$(ls posted)" ""
}
