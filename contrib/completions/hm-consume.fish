# fish completion for hm-consume(1)

# Prints the finished words from DIR on, without our own options.
function __hm_consume_operands
    set -l words (commandline -opc)[2..]
    set -l operands
    # These run no handler.
    string match -qr -- '^--(status|check|requeue|redo)' $words; and return
    while set -q words[1]; and not set -q operands[2]
        if string match -qr -- '^-[1dknwvq]*[catrjib]$|^--(shell|archive|count|after|before|timeout|kill-after|retries|retry-delay|dead-letter|dead-letter-limit|jobs|interval|if-locked|batch|tempfail-status|tempfail-retries)$' $words[1]
            set -e words[1]
        else if not string match -q -- '-*' $words[1]
            set -a operands $words[1]
        end
        set -e words[1]
    end
    string join \n -- $operands $words
end

function __hm_consume_operand
    set -l operands (__hm_consume_operands)
    if set -q operands[1]
        set -l line (string escape -- $operands[2..]) (commandline -ct)
        complete --do-complete="$line"
    else
        __fish_complete_directories
    end
end

function __hm_consume_option
    complete -c hm-consume -n 'test (count (__hm_consume_operands)) -lt 2' $argv
end

complete -c hm-consume -f -a '(__hm_consume_operand)'
__hm_consume_option -s 1 -l once -d 'Exit when nothing is left'
__hm_consume_option -s c -l shell -x -d 'The handler, as a shell script'
__hm_consume_option -s d -l delete -d 'Keep each handled entry in the trash'
__hm_consume_option -l no-trash -d 'Free each handled entry within seconds'
__hm_consume_option -s a -l archive -xa '(__fish_complete_directories)' -d 'Move each handled entry there'
__hm_consume_option -s k -l keep -d 'Handle each entry once and change nothing'
__hm_consume_option -s n -l dry-run -d 'Print the entries in order'
__hm_consume_option -l count -x -d 'Exit after that many entries'
__hm_consume_option -l after -x -d 'Take only higher ids, or from this time on'
__hm_consume_option -l before -x -d 'Take only lower ids, or earlier times'
__hm_consume_option -l skip-archived -d 'Do not handle what the archive holds'
__hm_consume_option -l no-copy -d 'Hand out the entry itself, for reading only'
__hm_consume_option -l no-verify -d 'Skip the size and hash check'
__hm_consume_option -l sync -d 'Flush the disk before each commit'
__hm_consume_option -l no-sync -d 'Never flush the disk'
__hm_consume_option -s t -l timeout -x -d 'Fail a handler that runs longer'
__hm_consume_option -l kill-after -x -d 'Time from TERM to KILL'
__hm_consume_option -s r -l retries -xa forever -d 'Run a failed handler again'
__hm_consume_option -l retry-delay -x -d 'First wait before a retry'
__hm_consume_option -l tempfail-status -x -d 'Exit statuses that mean an outage'
__hm_consume_option -l tempfail-retries -xa forever -d 'Give outages retries of their own'
__hm_consume_option -l capture-stderr -d 'Keep the errors of a failed handler'
__hm_consume_option -s b -l batch -x -d 'Give a handler up to that many paths'
__hm_consume_option -l ordered -d 'Keep the output and commits of jobs in order'
__hm_consume_option -l dead-letter -xa '(__fish_complete_directories)' -d 'Move a bad entry there and go on'
__hm_consume_option -l dead-letter-limit -x -d 'Most dead letters in a row'
__hm_consume_option -s j -l jobs -x -d 'Handlers to run at once'
__hm_consume_option -s w -l worker -d 'Keep the command running'
__hm_consume_option -s i -l interval -x -d 'How often to look at an idle directory'
__hm_consume_option -l poll -d 'Use no filesystem events'
__hm_consume_option -l if-locked -xa 'fail skip wait' -d 'If there is a consumer already'
__hm_consume_option -l status -d 'Report on the directory'
__hm_consume_option -l check -d 'Exit 1 if a stream needs a person'
__hm_consume_option -l redo -xa '1h 1d 7d' -d 'Move back what was handled since then'
__hm_consume_option -l requeue -d 'Move the dead letters back'
__hm_consume_option -l json -d 'Report as JSON'
__hm_consume_option -s v -l verbose -d 'Print a line per payload'
__hm_consume_option -s q -l quiet -d 'Print errors only'
__hm_consume_option -s h -l help -d 'Print help'
__hm_consume_option -s V -l version -d 'Print the version'
functions -e __hm_consume_option
