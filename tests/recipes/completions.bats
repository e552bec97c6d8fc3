load ../support/helpers

COMPLETIONS=$ROOT/contrib/completions

long_options() { grep -oE -- '--[a-z][a-z-]+' | sort -u | words; }

# Types each line into an interactive shell, with a Tab for each |. The results go to ./completed.
tab_complete() {
    local line count=0
    script hm-consume <<<'echo "$*" >>"$T/completed"'
    script handler-of-mine </dev/null
    touch payload-file
    spawn shell env TERM=dumb HOME="$T" ZDOTDIR="$T" python3 "$SUPPORT/terminal.py" 200 "$1"
    for line in "${@:2}"; do
        await grep -a "ready$count>" screen
        printf 'hm-consume %s\n' "${line//|/$'\t'}" >typed
        mv typed keys
        await test ! -e keys
        await eval '(($(wc -l <completed) > count))'
        count=$((count + 1))
    done
    echo exit >keys
    ends 0
}

completes_everything() {
    tab_complete "$1" '--dry-r|' '--if-locked sk|' '--if-locked=w|' '-a bi|' '-t 5 -1 i|' \
        '-j 2 in handler-of|' 'in --count=3 --sy| handler-of|' 'in -- handler-of|' 'in cat payload-f|' \
        '-b 2 --status in bi|' '--redo 7| i|'
    same "$(sed 's|/$||' completed)" "--dry-run
--if-locked skip
--if-locked=wait
-a bin
-t 5 -1 in
-j 2 in handler-of-mine
in --count=3 --sync handler-of-mine
in -- handler-of-mine
in cat payload-file
-b 2 --status in bin
--redo 7d in"
}

@test "--help, the manual and the three completions name the same options" {
    expected=$(hm-consume --help | grep -E '^  (-., |    )--' | cut -c1-33 | long_options)
    has "$expected" --archive --version
    same "$(grep '^\.It Fl' "$ROOT/man/hm-consume.1" | sed 's/Fl -/--/g' | long_options)" "$expected"
    same "$(sed -n "/local with_value=/,/^$/p" "$COMPLETIONS/hm-consume" | long_options)" "$expected"
    same "$(long_options <"$COMPLETIONS/_hm-consume")" "$expected"
    same "$(sed -n 's/^__hm_consume_option .*-l /--/p' "$COMPLETIONS/hm-consume.fish" | long_options)" \
        "$expected"
}

@test "bash completes options, values and DIR, and after DIR a command" {
    [[ -e /usr/share/bash-completion/bash_completion ]] || unavailable bash-completion
    cat >rc <<END
. /usr/share/bash-completion/bash_completion
. '$COMPLETIONS/hm-consume'
PS1='ready\$(cat completed 2>/dev/null | wc -l)> ' PATH='$PATH'
END
    completes_everything 'bash --rcfile rc'
}

@test "zsh does the same" {
    need zsh
    cat >.zshrc <<END
fpath=('$COMPLETIONS' \$fpath)
autoload compinit && compinit -u
setopt prompt_subst
PS1='ready\$(cat completed 2>/dev/null | wc -l)> '
END
    completes_everything 'zsh -d'
}

@test "fish does the same" {
    need fish
    script handler-of-mine </dev/null
    touch payload-file
    for pair in '--dry-r|--dry-run' '--if-locked sk|skip' '-a bi|bin/' '-t 5 -1 i|in/' \
        '-j 2 in handler-of|handler-of-mine' 'in --sy|--sync' 'in -- handler-of|handler-of-mine' \
        'in cat payload-f|payload-file' '-b 2 --status in bi|bin/' '--redo 7|7d' '--redo 1h i|in/'; do
        HOME=$T exits 0 fish -c 'source $argv[1]; complete -C $argv[2]' \
            "$COMPLETIONS/hm-consume.fish" "hm-consume ${pair%|*}"
        same "$(head -n 1 <<<"$out" | cut -f1)$err" "${pair#*|}"
    done
}
