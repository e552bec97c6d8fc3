load support/helpers

# damaged PIECE...: p_1 halts the run with that message, and nothing is run or changed.
damaged() {
    local before
    put p_2.json
    before=$(snapshot in/p_1)
    once 3 in note
    has "$err" p_1 "$@" "set the entry aside"
    same "$(snapshot in/p_1)" "$before"
    holds in p_1 p_2.json
    [[ ! -e log ]]
    rm -r in/p_1
}

edited() {
    put_folder p_1
    edit_metadata p_1 "$1"
}

@test "a hash mismatch shows both hashes and both ways out" {
    put_folder p_1
    echo p_X >in/p_1/payload.json
    damaged "$(echo p_1 | openssl dgst -sha256 -binary | base64)" \
        "$(echo p_X | openssl dgst -sha256 -binary | base64)" \
        "hypermass replay" "--no-verify --count 1"
}

@test "a short payload is a size mismatch" {
    put_folder p_1
    : >in/p_1/payload.json
    damaged "has 0 bytes" "says 4"
}

@test "a flipped last byte of a large payload is found" {
    head -c 5000000 /dev/zero >big.bin
    hm-feed --folder --id p_1 in big.bin
    printf x | dd of=in/p_1/payload.bin bs=1 seek=4999999 conv=notrunc
    damaged "hash mismatch"
}

@test "--no-verify delivers a payload that does not match" {
    put_folder p_1
    echo longer >in/p_1/payload.json
    once 0 --no-verify --count 1 in -c 'cat; echo "$HM_BYTES_COUNT"'
    printed longer 7
}

@test "only formatVersion and payloadFile are required; nulls and unknown fields are fine" {
    put_folder p_1 p_2 p_3
    edit_metadata p_1 '{formatVersion, payloadFile}'
    edit_metadata p_2 '.contentHash = null | .contentHashAlgorithm = null'
    edit_metadata p_3 '.future = {a: [1, "\u0000"]}'
    once 0 in cat
    printed p_1 p_2 p_3
    same "$err" ""
}

@test "any digest that libcrypto has is checked; one that it lacks gives a warning" {
    edited '.contentHashAlgorithm = "sha512"'
    damaged "hash mismatch" sha512
    edited '.contentHashAlgorithm = "moonhash"'
    once 0 in cat
    printed p_1 p_2
    has "$err" "warning: p_1" moonhash
}

@test "a libcrypto without SHA-256 halts instead of delivering unchecked" {
    put_folder p_1
    printf '%s\n' openssl_conf=a '[a]' alg_section=b '[b]' default_properties=fips=yes >broken.cnf
    OPENSSL_CONF=$T/broken.cnf once 4 in note
    has "$err" libcrypto "$T/in/p_1/payload.json"
    [[ ! -e log ]]
}

@test "metadata.json reads the same with a BOM, CRLF, tabs, other key order or one line" {
    put_folder p_1
    cp in/p_1/metadata.json clean
    once 0 --keep --no-copy in env
    expected=$out
    for edit in "printf '\xef\xbb\xbf'; cat" "sed 's/\$/\r/'" 'jq -S --tab .' 'jq -cj .'; do
        bash -c "$edit" <clean >in/p_1/metadata.json
        once 0 --keep --no-copy in env
        same "$out" "$expected"
    done
}

@test "metadata.json that is not a JSON object is damage" {
    while IFS='|' read -r text cause; do
        put_folder p_1
        printf %b "$text" >in/p_1/metadata.json
        damaged metadata.json "$cause" </dev/null
    done <<'END'
|is empty
[]|not a JSON object
{\n"formatVersion": 1,\n"payl|not valid JSON (line 3)
{"formatVersion":1,"payloadFile":"payload.json"} x|not valid JSON
\xff\xfe{\x00}\x00|UTF-16
{"formatVersion":1,"payloadFile":"payload.json","payloadFile":"other"}|two different values
END
}

@test "metadata.json may be 64 KiB and no more" {
    put_folder p_1
    printf '%*s' $((65536 - $(wc -c <in/p_1/metadata.json))) '' >>in/p_1/metadata.json
    once 0 --keep in true
    truncate -s 1T in/p_1/metadata.json
    damaged "64 KiB"
}

@test "a field of the wrong type is damage" {
    for field in payloadId streamId publishedTimestamp payloadFile contentHashAlgorithm \
        contentHash validationType; do
        edited ".$field = 5"
        damaged "$field is not a string"
    done
    for value in '"4"' -4 4.5 1e300; do
        edited ".bytesCount = $value"
        damaged bytesCount
    done
    edited '.formatVersion = "1"'
    damaged "formatVersion is not a number"
}

@test "a missing or unknown formatVersion, or another folder's payloadId, halts" {
    edited 'del(.formatVersion)'
    damaged "formatVersion is missing"
    edited '.formatVersion = 2'
    damaged "formatVersion 2" upgrade
    edited '.payloadId = "p_9"'
    damaged "another folder" p_9
}

@test "payloadFile must be a plain name, of a file that is there" {
    for value in '"../p_2.json"' '"/etc/passwd"' '".."' '""' '"metadata.json"' null \
        '"payload.json\u0000x"'; do
        edited ".payloadFile = $value"
        damaged payloadFile
    done
    put_folder p_1
    rm in/p_1/payload.json
    damaged "payload.json is missing"
}

@test "a folder without metadata.json needs exactly one payload file" {
    mkdir in/p_1
    damaged "neither metadata.json nor a payload"
    mkdir in/p_1
    touch in/p_1/payload.{json,xml}
    damaged ambiguous payload.json payload.xml
    mkdir in/p_1
    echo old | tee in/p_1/{payload.json,payload.json~,notes}
    once 0 in cat
    printed old p_2
}

@test "a symlink or FIFO is never followed or opened, as the entry or as either file" {
    echo secret >outside
    for path in p_1 p_1/payload.json p_1/metadata.json; do
        put_folder p_1
        rm -r "in/$path"
        ln -s "$T/outside" "in/$path"
        damaged "$path is a symbolic link"
        put_folder p_1
        rm -r "in/$path"
        mkfifo "in/$path"
        damaged "$path is a FIFO"
    done
}

@test "a socket as the entry, or a folder as the payload, is damage" {
    python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("in/p_1")'
    damaged "device or socket"
    mkdir -p in/p_1/payload.json
    damaged "is a folder"
}

# Holds p_1's handler until hm-consume has opened p_2's payload ahead of its turn.
opened_ahead() {
    put p_1.json
    put_folder p_2
    start --once in -c 'gate; cat'
    await has_open p_2/payload.json
    await_file at.p_1
}

@test "a payload that is corrupted after it was opened ahead is still caught" {
    opened_ahead
    touch -r in/p_2/payload.json stamp
    printf X | dd of=in/p_2/payload.json conv=notrunc
    touch -r stamp in/p_2/payload.json
    touch go
    ends 3
    logged p_1
}

@test "an entry that is replaced after it was opened ahead is delivered as it now is" {
    opened_ahead
    rm -r in/p_2
    echo newer >newer.json
    hm-feed --folder --id p_2 in newer.json
    touch go
    ends 0
    same "$(words run.out)" "p_1 newer"
}

@test "damage that is seen ahead and mended before the entry's turn causes nothing" {
    put p_1.json
    put_folder p_2
    echo p_X >in/p_2/payload.json
    start --once in gate
    await has_open p_2/payload.json
    echo p_2 >in/p_2/payload.json
    touch go
    ends 0
    same "$(<run.err)" ""
    logged p_1 p_2
}

@test "metadata.json that is not UTF-8, or has a broken escape, is damage" {
    for pair in 'caf\xe9|not UTF-8' '\xed\xa0\x80|not UTF-8' 'a\\uZZZZb|not valid JSON' 'a\\u12|not valid JSON'; do
        put_folder p_1
        printf '{"formatVersion":1,"payloadFile":"payload.json","streamId":"%b"}' "${pair%|*}" \
            >in/p_1/metadata.json
        damaged "${pair#*|}"
    done
}

@test "a payload that is still being written is waited for, at the start too, and ends a batch" {
    has_feature LEASES || return 0
    for options in --delete "-b 5"; do
        put p_0.json
        exec 4>in/p_1.csv
        echo a >&4
        # shellcheck disable=SC2086
        start --count 3 $options in cat '{}' 4>&-
        await holds in p_1.csv 4>&-
        await state_is waiting 4>&-
        echo b >&4
        exec 4>in/p_2.csv
        await holds in p_2.csv 4>&-
        await state_is waiting 4>&-
        echo c >&4
        exec 4>&-
        ends 0
        same "$(words run.out)$(<run.err)" "p_0 a b c"
    done
}

@test "one that stays open is taken once it has not changed for a minute" {
    has_feature LEASES || return 0
    exec 4>in/p_1.csv
    echo a >&4
    start_warped --once in cat 4>&-
    looked() {
        local looks
        looks=$(grep -c '^open.*p_1.csv' trace)
        await eval '(($(grep -c "^open.*p_1.csv" trace) > looks + 1))'
    }
    await state_is waiting
    skip_ahead 40
    echo b >&4
    looked
    skip_ahead 40
    looked
    skip_ahead 21
    ends 0
    same "$(words run.out)" "a b"
    has "$(<run.err)" "open for writing"
}
