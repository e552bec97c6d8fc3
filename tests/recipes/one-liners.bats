# Each command of ../support/one-liners.txt gives the right result, halts, or can be undone.
load ../support/helpers

make_scripts() {
    local name body
    while read -r name body; do
        printf '#!/usr/bin/env python3\nimport os, shutil, sys\n%b\n' "$body" >"$name"
        chmod +x "$name"
    done <<'END'
stdin.py    open("all", "a").write(sys.stdin.read())
first.py    open("all", "a").write(open(sys.argv[1]).read())
names.py    for name in sys.argv[1:]: shutil.copy(name, "out/" + os.path.basename(name))
beside.py   shutil.copy(sys.argv[1], os.path.splitext(sys.argv[1])[0] + "-rows.csv")
swallows.py try: open("absent/all", "a")\nexcept OSError as error: print(error)
END
}

# outcome SAVED CMD: prints what becomes of it, in a copy of ./start.
outcome() (
    cp -a start try
    cd try || return
    ln -s ../posted .
    status=0
    timeout "$PATIENCE" bash -o pipefail -c "hm-consume --once in $2" >../try.out 2>../try.err </dev/null 3>&- || status=$?
    if ((status != 0)); then
        [[ -n $(names in) && $(find in -type f -exec gzip -dcf {} + | grep -ao '"[vw][123]"' | sort -u | wc -l) == 3 ]] &&
            echo "halts$status"
    elif [[ $(eval "$1" 2>/dev/null | grep -ao 'v[123]' | words) == "v1 v2 v3" ]]; then
        [[ -z $(names in) ]] && echo right
    else
        hm-consume --redo 1h in >/dev/null && [[ $(contents in) == "$(contents ../start/in)" ]] && echo redo
    fi
)

# try_each FIELD [HM-FEED OPTION]
try_each() {
    local expected saved command number got wrong=()
    need curl rsync scp sqlite3
    spawn server python3 "$SUPPORT/http_server.py"
    await test -s port
    URL=http://127.0.0.1:$(<port)
    export URL no_proxy=127.0.0.1
    mkdir -p start/out
    (cd start && make_scripts && touch 1)
    for number in 1 2 3; do
        echo "{\"a\": {\"v\": \"v$number\"}}" >source.json
        hm-feed "${@:2}" --id p_$number start/in source.json
    done
    while IFS='|' read -r expected saved command; do
        rm -rf try posted/*
        got=$(outcome "$saved" "$command") || true
        [[ $got == "$(cut -d , -f "$1" <<<"${expected// /}")" ]] ||
            wrong+=("${got:-a loss}, not $expected:$command: $(head -n 1 try.err)")
    done < <(grep '^[a-z]' "$SUPPORT/one-liners.txt")
    ((${#wrong[@]} == 0)) || fail "${wrong[@]}"
}

@test "each one-liner does what is recorded for it on files" {
    try_each 1
}

@test "and on folders" {
    try_each 2 --folder
}
