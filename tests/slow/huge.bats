load ../support/helpers

@test "a payload over 4 GiB is verified and delivered in under 10 MiB" {
    need /usr/bin/time
    size=$(((1 << 32) + 5))
    # In memory, reading a hole costs no page.
    mv in "$FAR"
    ln -s "$FAR/in" in
    put_folder p_1
    truncate -s $((size - 4)) in/p_1/payload.json
    echo end >>in/p_1/payload.json
    # What openssl dgst gives for those bytes.
    hash=CYqpSt9TjqxM92jGQAn068xbdOCkyGmCfdQWAG/DQE8=
    edit_metadata p_1 ".bytesCount = $size | .contentHash = \"$hash\""
    PATIENCE=600 exits 0 /usr/bin/time -f %M -o peak hm-consume --once in -c 'echo $HM_BYTES_COUNT; tail -c 4'
    printed $size end
    (($(<peak) < 10240))
}
