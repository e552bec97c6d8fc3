load ../support/helpers

PRELOAD=$ROOT/contrib/handlers/preload.py

preload() { once "$1" --worker "${@:3}" in "${python:-python3}" "$PRELOAD" "$2"; }

# Sets $python to that of a virtual environment, which has the system's pandas, and $site.
make_environment() {
    /usr/bin/python3 -c 'import pandas, venv' || unavailable python3-pandas
    /usr/bin/python3 -m venv --without-pip --system-site-packages venv
    python=$T/venv/bin/python3 site=$(echo "$T"/venv/lib/*/site-packages)
}

@test "each script leaves the same files, output and status as under plain Python" {
    make_environment
    driver differential "$python" "$PRELOAD"
}

@test "an installed library is not imported for each payload, but a module of the user is" {
    make_environment
    echo 'open("log", "a").write("library ")' >"$site/library.py"
    echo 'open("log", "a").write("own ")' >own.py
    printf 'import library\nimport own\n' >load.py
    put p_{1..3}.json
    preload 0 load.py
    # The first import is the trial.
    same "$(<log)" "library library own own own "
}

@test "SCRIPT is read once, also when each payload gets a fresh interpreter" {
    make_environment
    echo 'held = open("/dev/null")' >"$site/library.py"
    for module in sys library; do
        printf '%s\n' "import $module" 'print("old")' 'open("load.py", "w").close()' >load.py
        put p_1.json p_2.json
        preload 0 load.py
        printed old old
    done
    has "$err" "leave a descriptor open"
}

@test "a SCRIPT that is empty, missing or not Python makes no dead letter" {
    put p_1.json
    echo '# To do' >empty.py
    echo 'def' >broken.py
    for name in missing.py broken.py empty.py; do
        preload 1 $name --dead-letter dead
        has "$err" $name
    done
    has "$err" "is empty"
    holds in p_1.json
}

@test "--tempfail-status sees the script's own status" {
    put p_1.json
    echo 'raise SystemExit(2)' >load.py
    preload 1 load.py --tempfail-status 2 --dead-letter dead
    has "$err" "status 2 " temporary
}

@test "DuckDB and Polars, which start threads of their own, load each row once" {
    python=${HM_TEST_FRAMES-}/bin/python3
    "$python" -c 'import duckdb, polars' || unavailable "HM_TEST_FRAMES, a Python with DuckDB and Polars"
    cat >with-duckdb.py <<'END'
import os
import duckdb
with duckdb.connect("rows.db") as db:
    db.execute("CREATE TABLE IF NOT EXISTS t (n INT)")
    db.execute("INSERT INTO t FROM read_csv(?)", [os.environ["HM_PAYLOAD_PATH"]])
    print(db.execute("SELECT sum(n) FROM t").fetchone()[0])
END
    cat >with-polars.py <<'END'
import sys
import polars
print(polars.read_csv(sys.stdin.buffer.read()).lazy().group_by("n").len().collect()["n"].sum())
END
    for pair in "duckdb:1 3 6" "polars:1 2 3"; do
        for number in 1 2 3; do printf 'n\n%d\n' $number >in/p_$number.csv; done
        preload 0 "with-${pair%:*}.py" --timeout 30
        printed "${pair#*:}"
        has "$err" "start a thread"
    done
}

@test "pandas, whose threads survive a fork, is still imported ahead" {
    make_environment
    printf 'import pandas\nprint(pandas.Series([1, 2]).sum())\n' >load.py
    put p_1.json
    preload 0 load.py
    same "$out$err" 3
}

@test "a script that edits its input, writes beside it and removes it harms no payload" {
    printf '%s\n' 'import os, sys' 'path = sys.argv[1]' 'print(open(path).read(), end="")' \
        'open(path, "w").write("spoiled")' 'open(path + ".log", "w")' 'os.remove(path)' >load.py
    put p_1.json
    put_folder p_2
    before=$(contents in)
    once 0 --worker in python3 "$PRELOAD" --path load.py
    printed p_1 p_2
    same "$(find in/leftovers -type f -printf '%f\n' | sort | words)" "p_1.json.log p_2.json.log"
    exits 0 hm-consume --redo 1h in
    same "$(contents in)" "$before"
}
