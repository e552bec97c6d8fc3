load ../support/helpers

preload() { once "$1" --worker in python3 "$ROOT/contrib/handlers/preload.py" "${@:2}"; }

@test "a script sees the same as in a process of its own, while its imports run once" {
    put p_1.json
    put_folder p_2
    mkdir code
    echo 'print("imported", file=open("log", "a")); seen = []' >code/heavy.py
    cat >code/load.py <<'END'
"""A docstring."""
import os, sys
import heavy
try:
    import absent
except ImportError:
    pass

def main():
    heavy.seen.append(1)
    print(__name__, __doc__, __file__, sys.argv, len(heavy.seen), sys.stdin.seekable(), repr(sys.stdin.read()))
    print(sorted(item for item in os.environ.items() if item[0].startswith("HM_")))

if __name__ == "__main__":
    main()
END
    exits 0 hm-consume --keep in python3 code/load.py word '{}'
    expected=$out
    rm log
    preload 0 --path code/load.py word
    same "$out$err" "$expected"
    logged imported
}

@test "buffers, threads and exit handlers are done with before the entry goes" {
    put p_1.json
    echo 'early = open("early", "w")' >library.py
    cat >load.py <<'END'
import atexit, ctypes, gzip, os, threading, time
import library

def check():
    print(os.path.exists(os.environ["HM_PAYLOAD_PATH"]))

def late():
    threading.main_thread().join()
    print("thread")

atexit.register(check)
threading.Thread(target=late).start()
library.early.write("early")
library.packed = gzip.open("packed.gz", "wt")
library.packed.write("packed")
unclosed = open("unclosed", "w")
unclosed.write("unclosed")
ctypes.CDLL(None).puts(b"C")
END
    unset PYTHONUNBUFFERED
    preload 0 load.py
    printed thread True C
    same "$(<early) $(zcat packed.gz) $(<unclosed)" "early packed unclosed"
}

@test "exit statuses mean what they usually do" {
    put p_1.json
    while IFS='|' read -r code message; do
        echo "import os, sys; $code" >load.py
        preload 1 load.py </dev/null
        has "$err" "$message"
    done <<'END'
sys.exit(75)|answered tempfail
sys.exit("no good")|no good
1 / 0|ZeroDivisionError
os._exit(1)|answered fail
os.kill(os.getpid(), 9)|signal 9
sys.exit(127)|status 127
os.fork() or sys.exit(0); os.wait(); sys.exit(3)|status 3
sys.stdout = open("/dev/full", "w"); print(1)|No space left
END
    echo 'raise SystemExit(2)' >load.py
    once 1 --tempfail-status 2 --dead-letter dead -w in python3 "$ROOT/contrib/handlers/preload.py" load.py
    echo 'import os; os._exit(0)' >load.py
    preload 0 load.py
}

@test "an import that follows a change to sys.path is left to the script" {
    put p_1.json
    mkdir lib
    echo 'print("wrong")' >twin.py
    echo 'print("right")' >lib/twin.py
    printf 'import sys\nsys.path.insert(0, "lib")\nimport twin\n' >load.py
    preload 0 load.py
    printed right
}

@test "an import that reads the payload runs for each of them" {
    put p_1.json p_2.json
    echo 'import sys; print(sys.stdin.read().strip())' >worker_module.py
    echo 'import worker_module' >load.py
    preload 0 load.py
    printed p_1 p_2
}
