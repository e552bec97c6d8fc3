load ../support/helpers

@test "a payload over 4 GiB is verified and delivered in under 10 MiB" {
    need /usr/bin/time
    size=$(((1 << 32) + 5))
    put_folder p_1
    truncate -s $((size - 4)) in/p_1/payload.json
    echo end >>in/p_1/payload.json
    hash=$(openssl dgst -sha256 -binary in/p_1/payload.json | base64)
    edit_metadata p_1 ".bytesCount = $size | .contentHash = \"$hash\""
    PATIENCE=600 exits 0 /usr/bin/time -f %M -o peak hm-consume --once in -c 'echo $HM_BYTES_COUNT; tail -c 4'
    printed $size end
    (($(<peak) < 10240))
}
