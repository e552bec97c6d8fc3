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

@test "it posts what a filter gives it, but not input that was cut short" {
    serve
    export POST=$ROOT/contrib/handlers/http-post
    put p_a.json
    once 0 in -c "tr -d _ | \"\$POST\" $url/200"
    same "$(<posted/p_a)" pa
    put p_b.json
    once 1 --dead-letter dead in -c "head -c 2 | \"\$POST\" $url/200"
    has "$err" "ended early" "status 75"
    once 1 in -c "tr -d _ | HM_PAYLOAD_PATH=/on/another/machine \"\$POST\" $url/200"
    same "$(ls posted)" p_a
}

@test "an outage, a refused login or a wrong URL is temporary, and so no dead letter" {
    serve
    put p_1.json
    for path in 301 401 404 408 409 429 500 503 drop; do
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

@test "a redirect gets one POST and is an outage, even under -L, unless it is declared a success" {
    serve
    echo location >.curlrc
    put p_1.json
    for code in 301 302 307 303; do
        CURL_HOME=$T post 1 -L "$url/$code"
        has "$err" "status 75" "redirect to $url/200"
    done
    HTTP_POST_ALSO_OK=303 post 0 -L "$url/303"
    same "$(words requests)" "/301:4 /302:4 /307:4 /303:4 /303:4"
}

@test "no request of curl's --retry lacks the body" {
    serve
    put p_1.json
    post 0 --retry 1 "$url/503-200"
    truncate -s 20M in/p_2.json
    post 1 --retry 1 "$url/503-200"
    same "$(words requests)" "/503-200:4 /503-200:4 /503-200:$((20 << 20))"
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
