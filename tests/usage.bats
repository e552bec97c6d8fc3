load support/helpers

# refused PIECE ARG...: a usage error that says so, and touches nothing.
refused() {
    local before
    [[ -e in/p_1.json ]] || put p_1.json
    before=$(snapshot in)
    exits 2 hm-consume "${@:2}"
    has "$err" "$1"
    same "$out" ""
    same "$(snapshot in)" "$before"
    [[ ! -e log && ! -e store && ! -e dead ]]
}

@test "--help and --version print on stdout" {
    for option in -h --help; do
        exits 0 hm-consume $option
        has "$out" Usage: "Exit status" trash --redo
    done
    for option in -V --version; do
        exits 0 hm-consume $option
        [[ $out =~ ^hm-consume\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
    done
}

@test "a report that cannot be written is status 4" {
    put p_1.json
    for words in --help "--dry-run in" "--status in"; do
        exits 4 sh -c "hm-consume $words >/dev/full"
        has "$err" "standard output" "No space left"
    done
}

@test "options stand before or after DIR; all that follows COMMAND is its own" {
    put p_1.json p_2.json p_3.json
    exits 0 hm-consume in -1 --count=1 echo -v --sync -- -k
    printed -v --sync -- -k
    POSIXLY_CORRECT=1 exits 0 hm-consume -1q in --count 1 -- echo --keep
    printed --keep
    mv in ./-in
    exits 0 hm-consume -1 -- -in cat
    printed p_3
}

@test "DIR and exactly one handler are required" {
    refused "DIR is missing"
    refused "DIR is empty" "" note
    refused "no handler" in
    refused "no handler" in --
    refused "takes no COMMAND" in -c note note
}

@test "unknown and abbreviated options are refused" {
    refused "unknown option --bogus" --bogus in note
    refused "unknown option -x" -x in note
    refused "as in --archive" --arch store in note
    refused "--once takes no value" --once=yes in note
    refused "--archive needs a value" in --archive
}

@test "a bad value names its option and the accepted form" {
    for option in --interval --timeout --kill-after --retry-delay; do
        for value in 0 -1 "" 1w 1e3 inf " 1" 1.2.3 ms . 100001h; do
            refused "$option takes a duration above zero" "$option" "$value" in note
        done
    done
    for value in 0 -1 1.5 x 99999999999999999999; do
        refused "--count takes a whole number" --count "$value" in note
        refused "--jobs takes a whole number" --jobs "$value" in note
        refused "--dead-letter-limit takes a whole" --dead-letter dead --dead-letter-limit "$value" in note
    done
    refused "1 to 1024" -j 1025 in note
    refused "--retries takes a whole number from 0 up, or forever" -r always in note
    refused "--if-locked takes fail, skip or wait" --if-locked maybe in note
    refused "starts with p_" --after 123 in note
    refused "one value only" -a store -a dead in note
}

@test "a duration is seconds, or has a unit" {
    put p_1.json
    for pair in 30=30s 0.5=500ms 250ms=250ms 1.5s=1.5s 5m=5m 2h=2h 49h="2d 1h" 1.5d="1d 12h"; do
        start -r 1 --retry-delay "${pair%=*}" in false
        await grep "trying again in ${pair#*=}$" run.err
        kill "$pid" 2>/dev/null || true
        wait "$pid" || true
    done
}

@test "options that contradict each other, or lack their partner, are refused" {
    refused contradict --delete --archive store in note
    refused contradict --keep --delete in note
    refused contradict --keep --archive store in note
    refused contradict --keep --dead-letter dead in note
    refused contradict --verbose --quiet in note
    refused "--skip-archived needs --archive" --skip-archived in note
    refused "needs --dead-letter" --dead-letter-limit 2 in note
    refused "--json needs --status" --json in note
    refused "takes no --archive" --status --archive store in
    refused "no meaning with --worker" --worker in note '{}'
}

@test "an option that would have saved the data is refused among the ARGs, with both ways out" {
    for word in --archive --archive=store --keep --dry-run --dead-letter --once --no-trash; do
        refused "${word%=*} stands after note" --once in note x $word
        has "$err" "move it before note" "put -- before note"
    done
    once 0 in echo -a -k -n --archived
    holds in
}

@test "such an option before the last {} is the handler's, except for --dry-run" {
    put p_1.json
    once 0 in echo --archive '{}' --keep '--file={}' x
    has "$out" "--archive /" " --keep --file=/"
    put p_1.json
    refused "--keep stands after echo" --once in echo --archive '{}' --keep
    refused "--dry-run stands after echo" --once in echo --dry-run '{}'
}

@test "@{} in a SCRIPT is refused, and the message shows what to write" {
    refused '@"$1"' --once in -c 'note -d @{}'
    once 0 in -c 'echo @{""}'
    printed '@{}'
}

@test "--check with a loose duration says to write it with =, unless that is a directory" {
    exits 2 hm-consume --check 30m in
    has "$err" --check=30m
    mkdir -p 30m/.hypermass
    exits 0 hm-consume --check 30m
}

@test "a DEST may not be where the leftovers go" {
    refused "private part of DIR" --once -a in/leftovers in note
}

@test "an empty SCRIPT is refused" {
    refused "SCRIPT is empty" in -c ""
    refused "SCRIPT is empty" in -c $' \n'
}

@test "a DEST that is DIR, inside an entry, the other DEST or a slip of the shell is refused" {
    ln -s in link
    for option in --archive --dead-letter; do
        for dest in in in/ ./in/. link "$T/in" absent/../in; do
            refused "is DIR" $option "$dest" in note
        done
        for dest in in/p_done in/p_2/below in/.hypermass/x in/.hm-consume; do
            refused "choose another" $option "$dest" in note
        done
        for home in '~' '$HOME' '${HOME}' %h; do
            HOME=/home/me refused "in full, as /home/me/store" "$option=$home/store" in note
        done
        refused "DEST is empty" $option "" in note
        refused "DEST is missing" $option --once in note
    done
    refused "is the archive" --archive store --dead-letter ./store/ in note
}

@test "a DEST may lie in DIR under a name that is no entry" {
    put p_1.json
    once 0 --archive in/store in true
    holds in/store p_1.json
}
