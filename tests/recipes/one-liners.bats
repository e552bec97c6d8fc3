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

# left PATTERN: the files of that name among the leftovers.
left() { find in/leftovers -name "$1" | sort; }

# outcome SAVED CMD: prints what becomes of it, in a copy of ./start.
outcome() (
    cp -a start try
    cd try || return
    ln -s ../posted .
    status=0
    timeout "$PATIENCE" bash -o pipefail -c "hm-consume --once in $2" >../try.out 2>../try.err </dev/null 3>&- || status=$?
    waiting=$(names in)
    saved=$(eval "$1" 2>/dev/null | grep -ao 'v[123]' | words) || true
    # Whatever the command has done, every payload must be there as it was.
    hm-consume --redo 1h in >/dev/null 2>&1 && rm -f in/p_?.log || return
    [[ $(contents in) == "$(contents ../start/in)" ]] || return
    if ((status != 0)); then
        [[ -n $waiting ]] && echo "halts$status"
    elif [[ -z $waiting ]]; then
        [[ $saved == "v1 v2 v3" ]] && echo right || echo redo
    fi
)

# try_each [HM-FEED OPTION]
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
        hm-feed "$@" --id p_$number start/in source.json
    done
    while IFS='|' read -r expected saved command; do
        rm -rf try posted/*
        got=$(outcome "$saved" "$command") || true
        [[ $got == "${expected// /}" ]] ||
            wrong+=("${got:-a loss}, not $expected:$command: $(head -n 1 try.err)")
    done < <(grep '^[a-z]' "$SUPPORT/one-liners.txt")
    ((${#wrong[@]} == 0)) || fail "${wrong[@]}"
}

@test "each one-liner does what is recorded for it on files" {
    try_each
}

@test "and on folders" {
    try_each --folder
}
