load ../support/helpers

setup_file() {
    command -v clang >/dev/null || return 0
    local sources flags
    mapfile -t sources < <(find "$ROOT"/src/{spool,payload,fs,util} "$ROOT"/src/handler/{delivery,session,worker}.c -name '*.c')
    read -ra flags < <(pkg-config --cflags --libs libcjson libcrypto)
    clang -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -I"$HM_BUILD" \
        -I"$ROOT/src" -o "$HM_BUILD/tests/bin/fuzz" "$SUPPORT/fuzz.c" "${sources[@]}" "${flags[@]}"
}

# fuzz TARGET RUNS SAMPLE...: an input that fails is saved in the build's tests/bin.
fuzz() {
    local sample
    need clang
    mkdir -p corpus
    for sample in "${@:3}"; do printf %b "$sample" >"$(mktemp -p corpus)"; done
    cd "$FAR" || return
    FUZZ_TARGET=$1 "$HM_BUILD/tests/bin/fuzz" -seed="$HM_TEST_SEED" -runs=$(($2 * HM_TEST_SCALE)) \
        -max_len=5000 -artifact_prefix="$HM_BUILD/tests/bin/" "$T/corpus" 2>"$T/fuzz.err"
    grep "^Done $(($2 * HM_TEST_SCALE)) runs" "$T/fuzz.err"
}

@test "no metadata.json upsets its validation" {
    put_folder p_1
    fuzz metadata 200000 "$(<in/p_1/metadata.json)" \
        '{"formatVersion":1,"payloadFile":"a\\u0000","publishedTimestamp":"2026-01-02T03:04:05+09:00"}'
}

@test "no name upsets ordering, escaping or quoting" {
    fuzz name 50000 p_1.json.gzp_1.json "p_'é\\xff\\n"
}

@test "no duration or count upsets its parser" {
    fuzz duration 300000 0.5 250ms 100000h 9223372036854775807
}

@test "no state file fails to open" {
    python3 "$SUPPORT/state_v1.py" in --flight 4242
    mkdir corpus
    cp in/.hm-consume/state corpus
    fuzz state 20000 '12\0 34\0 56\0 78\0 90'
}

@test "nothing but the exact answer is taken for ok" {
    fuzz answer 300000 'ok p_1\n' 'fail p_1 why\r\n' 'tempfail p_1\n'
}
