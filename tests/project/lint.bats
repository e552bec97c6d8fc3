load ../support/helpers

# sources PATTERN...: changes to the top of the repository, and sets the array `files`.
sources() {
    cd "$ROOT" || return
    mapfile -t files < <(git ls-files --cached --others --exclude-standard "$@")
    ((${#files[@]} > 0))
}

@test "C is formatted" {
    need clang-format
    sources '*.[ch]'
    clang-format --dry-run --Werror "${files[@]}"
}

tidy() {
    local flags
    read -ra flags < <(pkg-config --cflags libcjson libcrypto)
    printf '%s\n' "$@" | xargs -P "$(nproc)" -I{} \
        clang-tidy --quiet {} -- -std=c11 -I"$HM_BUILD" -Isrc "${flags[@]}" 2>/dev/null
}

@test "clang-tidy finds nothing, and reads the headers too" {
    need clang-tidy
    sources '*.c'
    tidy "${files[@]}"
    cp -r src .clang-tidy "$T"
    cd "$T"
    echo '#define NEXT(n) n + 1' >>src/util/clock.h
    not tidy src/util/clock.c >found
    has "$(<found)" src/util/clock.h
}

@test "shellcheck finds nothing" {
    need shellcheck
    sources ':!man'
    mapfile -t files < <(grep -lE '^#!/.*[/ ](ba)?sh$|^load .*helpers$|^# shellcheck shell' "${files[@]}")
    shellcheck "${files[@]}"
}

@test "mandoc finds nothing" {
    need mandoc
    sources 'man/*.[17]'
    # Which other pages are installed is the machine's business.
    same "$(mandoc -Tlint "${files[@]}" 2>&1 | grep -vE 'manual not found|mandoc\.db')" ""
}

@test "flake8 finds nothing" {
    need flake8
    sources '*.py' contrib/handlers/csv-append
    flake8 "${files[@]}"
}

@test "mypy finds nothing in contrib" {
    need mypy
    sources 'contrib/*.py' contrib/handlers/csv-append
    mypy --strict --cache-dir="$T/cache" "${files[@]}"
}

# upward_includes SRC: src/README lists the modules, and each may include only those after it.
upward_includes() (
    cd "$1" || return
    sed -n '/^The layers/,/^A batch/p' README | awk '
        /^[a-z]+\/ / { folder = $1 }
        folder && /^    [a-z_]+  / { print folder $1 }' >"$T/order"
    diff <(sort "$T/order") <(find . -name '*.[ch]' | sed 's|^\./||; s/\..$//' | sort -u)
    grep -r --include='*.[ch]' '#include "' . | grep -v '"config.h"' |
        sed -E 's|^\./(.*)\..:.*"(.*)\.h".*|\1 \2|' |
        awk 'NR == FNR { rank[$1] = NR; next } !($2 in rank) || rank[$2] < rank[$1]' "$T/order" -
)

@test "src/README lists every module, and includes point only down that list" {
    same "$(upward_includes "$ROOT/src")" ""
    cp -r "$ROOT/src" .
    echo '#include "loop/consume.h"' >>src/loop/policy.c
    same "$(upward_includes src)" "loop/policy loop/consume"
}

@test "the scripts that users run keep to bash 3.2, and to flags that BSD has too" {
    sources contrib
    mapfile -t files < <(grep -lE '^#!/.*[/ ](ba)?sh$' "${files[@]}" | grep -v debian/)
    not grep -nE 'EPOCH(REAL|SECONDS)|mapfile|readarray|(declare|local) -[Ang]|\$\{[^}]*(,,|\^\^|@[A-Z])|&>>|\|&|;;&|coproc' "${files[@]}"
    not grep -nE 'base64 -w|sha256sum|%[0-9]?N|date -d|(readlink|stat) -[fc]|sed -i|grep -P|\<(cp|mv|rm|sort|head|sync) --[a-z]' "${files[@]}"
}

@test "the examples of hm-consume(1) come in its first 50 lines, and --help fits 80 columns" {
    need mandoc
    mandoc -Tascii -Owidth=80 "$ROOT/man/hm-consume.1" | sed 's/.\x08//g' >page
    (($(head -n 50 page | grep -c 'hm-consume .*"$dir"') >= 4))
    same "$(hm-consume --help | awk 'length > 80')" ""
}

@test "a new state, decision or kind of outcome does not compile until it is handled" {
    read -ra flags < <(pkg-config --cflags libcjson libcrypto)
    read -ra warnings < <(sed -n 's/^WARNINGS = //p' "$HM_BUILD/Makefile" | sed 's/-Werror$//')
    while read -r file edit; do
        rm -rf src
        cp -r "$ROOT/src" .
        cc -fsyntax-only "${warnings[@]}" "${flags[@]}" -I"$HM_BUILD" -Isrc src/{loop/settle,util/outcome}.c
        sed -i "$edit" "src/$file"
        not cc -fsyntax-only "${warnings[@]}" "${flags[@]}" -I"$HM_BUILD" -Isrc src/{loop/settle,util/outcome}.c
    done <<'END'
loop/window.h s/^    BATCH_READY,/BATCH_NEW, &/
loop/policy.h s/^    DECIDE_RETRY,/DECIDE_NEW, &/
util/outcome.h s/^    KIND(SYSTEM,/KIND(NEW) &/
END
}

@test "hm-consume(7) comes to repairs in its first 120 lines" {
    need mandoc
    mandoc -Tascii -Owidth=80 "$ROOT/man/hm-consume.7" | sed 's/.\x08//g' >page
    head -n 120 page | grep ^REPAIRING
}
