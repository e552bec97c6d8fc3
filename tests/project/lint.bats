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

@test "clang-tidy finds nothing" {
    need clang-tidy
    sources '*.c'
    read -ra flags < <(pkg-config --cflags libcjson libcrypto)
    printf '%s\n' "${files[@]}" | xargs -P "$(nproc)" -I{} \
        clang-tidy --quiet {} -- -std=c11 -I"$HM_BUILD" -Isrc "${flags[@]}" 2>/dev/null
}

@test "shellcheck finds nothing" {
    need shellcheck
    sources
    mapfile -t files < <(grep -lE '^#!/.*[/ ](ba)?sh$|^load .*helpers$|^# shellcheck shell' "${files[@]}")
    shellcheck "${files[@]}"
}

@test "mandoc finds nothing" {
    need mandoc
    sources man
    # Which other pages are installed is the machine's business.
    same "$(mandoc -Tlint "${files[@]}" 2>&1 | grep -vE 'manual not found|mandoc\.db')" ""
}

@test "flake8 finds nothing" {
    need flake8
    sources '*.py'
    flake8 "${files[@]}"
}

@test "mypy finds nothing in contrib" {
    need mypy
    sources 'contrib/*.py'
    mypy --strict --cache-dir="$T/cache" "${files[@]}"
}

@test "includes point only downwards" {
    cd "$ROOT/src"
    above='[a-z]+\.h'
    for layer in report spool handler payload util; do
        same "$(grep -rE "#include \"($above)" $layer | grep -v config.h)" ""
        above+="|$layer/"
    done
}
