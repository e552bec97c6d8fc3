load ../support/helpers

APPEND=$ROOT/contrib/handlers/csv-append

append() { once "$1" "${@:2}" in "$APPEND" all.csv; }

rows_of() {
    python3 -c 'import csv; csv.field_size_limit(10**6); print(list(csv.reader(open(0, newline=""))))' <"$1"
}

@test "one header serves for any quoting, line ends and byte order mark, on both layouts" {
    printf '\xef\xbb\xbfitem,"price\r\n(EUR)"\r\na,1\r\n' >in/p_1.csv
    printf '"item","price\n(EUR)"\n\nb,2' >in/p_2.csv
    printf 'item,"price\n(EUR)"' >in/p_3.csv
    printf 'item,"price\r(EUR)"\rc,3\r' >rows.csv
    hm-feed --folder --id p_4 in rows.csv
    append 0
    printf 'item,"price\r\n(EUR)"\na,1\nb,2\nc,3\n' | cmp - all.csv
}

@test "cells stay as they are" {
    printf 'a,b\n007, x \n"q""q","l\r\nm"\n"c\rr",\xc3\xa9\n""\n1,2,3\n%0200000d,\n' 1 >in/p_1.csv
    expected=$(rows_of in/p_1.csv)
    append 0
    same "$(rows_of all.csv)" "$expected"
}

@test "other columns, other encodings and broken quoting add nothing, and the cause is named" {
    printf 'a,b\n1,2\n' >all.csv
    while read -r payload cause; do
        # shellcheck disable=SC2059
        printf "$payload" >in/p_1.csv
        append 1 </dev/null
        has "$err" "status 1" "$cause"
        same "$(words all.csv)" "a,b 1,2"
    done <<'END'
b,a\n3,4\n column 1 is 'b' in the payload, and 'a' in the file
a\n3\n column 2 is missing in the payload
a,b\xc2\xa0\n3,4\n 'b\xa0'
a,b\n3,4\n5,\xe9\n not UTF-8
a\0,\0b\0\n\0 not UTF-8
a,b\n3,4\n5,"6\n not valid CSV at line 3
\n\n no header
END
}

@test "it continues a file that someone else has saved" {
    printf '\xef\xbb\xbf"a","b"\r\n1,2' >all.csv
    printf 'a,b\n3,4\n' >in/p_1.csv
    append 0
    printf '\xef\xbb\xbf"a","b"\r\n1,2\n3,4\n' | cmp - all.csv
}

on_a_full_disk() {
    seq 0 9 >in/p_1.csv
    ln -s in/all.csv all.csv
    # The first fails in the journal, and the second in the file.
    for last in 150000 100000; do
        { echo 0 && seq 10 $last; } >"$FAR/p_2.csv"
        once 0 in "$ROOT/contrib/handlers/csv-append" all.csv
        cat /dev/zero 2>/dev/null >in/filler || truncate -s -800K in/filler
        once 1 --dead-letter dead "$FAR" "$ROOT/contrib/handlers/csv-append" all.csv
        has "$err" "No space left" "status 75"
        seq 0 9 | cmp - all.csv
        rm in/filler
    done
    once 0 "$FAR" "$ROOT/contrib/handlers/csv-append" all.csv
    seq 0 100000 | cmp - all.csv
}

@test "a write that fails part-way is taken back, and makes no dead letter" {
    on_tmpfs size=4m on_a_full_disk
}

# Has the handler killed in the middle of its write to all.csv.
tear() {
    script killer <<END
(ulimit -f 100 -c 0; exec python3 -c '
import runpy, signal, sys
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
runpy.run_path(sys.argv.pop(1), run_name="__main__")' '$APPEND' all.csv)
END
    seq 0 15000 >all.csv
    { echo 0 && seq 15001 25000; } >in/p_1.csv
    once 1 in killer
    same "$(stat -c %s all.csv)" 102400
}

@test "a kill leaves no torn row once the next payload has been added" {
    tear
    append 0
    seq 0 25000 | cmp - all.csv
    [[ ! -e .all.csv.adding ]]
}

@test "after a kill, a file that was rotated is not harmed, nor one that was edited" {
    tear
    echo "by hand" >>all.csv
    append 1
    has "$err" "has changed" "$T/.all.csv.adding"
    same "$(tail -c 8 all.csv)" "by hand"
    mv all.csv old.csv
    append 0
    { echo 0 && seq 15001 25000; } | cmp - all.csv
}

@test "jobs do not mix their rows" {
    for number in {10..21}; do { echo n && yes "$number" | head -n 5000; } >"in/p_$number.csv"; done
    append 0 -j 6
    same "$(uniq -c all.csv | awk '{ print $1 }' | sort | uniq -c | words | tr -s ' ')" " 1 1 12 5000"
}

@test "it reads little of a large file" {
    need strace
    seq 0 2000000 >all.csv
    printf '0\nnew\n' >in/p_1.csv
    once 0 in strace -o trace -y -e trace=read,pread64 "$APPEND" all.csv
    bytes=$(awk '/all\.csv>/ { sum += $NF } END { print sum }' trace)
    ((bytes > 0 && bytes < 300000))
    same "$(tail -n 1 all.csv)" new
}
