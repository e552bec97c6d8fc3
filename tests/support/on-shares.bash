# shellcheck shell=bash
# Runs inside share-vm. Each function is tried on each share, and leaves NAME.SHARE.status and
# NAME.SHARE.log in /job. Processes are slow to start there, so entries are copied from a stock.
export HM_BUILD=/opt/build
cp -r /job/opt/* /opt
# shellcheck source=tests/support/helpers.bash
source /opt/tests/support/helpers.bash
export PATH=$HM_BUILD:/opt/contrib:$SUPPORT/bin:$PATH

mkdir -p /opt/stock/in/.hypermass
(cd /opt/stock && put p_1.json p_3.json && put_folder p_2 p_4)

arrive() {
    cp -r "${@/#//opt/stock/in/}" in/.hypermass
    mv in/.hypermass/p_* in/
}

main_job() {
    for options in --delete "-a near/store" "-a near/store --sync --skip-archived -b 3" "-a local -b 3" \
        "-j 2 --ordered"; do
        arrive p_1.json p_2 p_3.json p_4
        # shellcheck disable=SC2086
        once 0 $options in/ cat '{}'
        [[ $options == *skip* ]] || printed p_1 p_2 p_3 p_4
        same "$err$(echo in/p_*)" "in/p_*"
    done
    holds near/store p_1.json p_2 p_3.json p_4
    holds local p_1.json p_2 p_3.json p_4
    arrive p_1.json p_2
    once 0 --worker in/ relay cat
    printed p_1 p_2

    # Other bytes push a folder in the archive aside.
    mkdir in/.hypermass/p_2
    echo other >in/.hypermass/p_2/payload.json
    arrive p_1.json
    once 0 -a near/store in/ true
    [[ -d near/store/p_2.~1~ ]]

    arrive p_1.json p_2
    once 6 -r 1 --retry-delay 1ms --dead-letter near/dead in/ false
    holds near/dead p_1.json p_2
    holds in/
    same "$(debris in)" ""
}

harmful_handler() {
    for options in --delete "-b 2 -a near/store"; do
        arrive p_1.json p_2
        # shellcheck disable=SC2086
        survives_harm $options
    done
}

redo_and_free() {
    for options in --delete "-a near/store" "-a local"; do
        arrive p_1.json p_2
        # shellcheck disable=SC2086
        once 0 $options in/ true
        exits 0 hm-consume --redo 1h in/
        printed p_1.json p_2
        once 0 --no-trash in/ cat '{}'
        same "$(words <<<"$out")$err" "p_1 p_2"
        same "$(find in/ -name 'payload*')$(debris in)" ""
        rm -r in/.hm-consume
    done
}

lock_and_kill() {
    arrive p_1.json p_2
    start in/ gate
    await_file at.p_1
    once 5 in/ true
    [[ $err != *pid* || $err == *"(pid $pid)"* ]]
    kill -KILL "$pid"
    ends 137
    start --once in/ note
    await grep "still at work" run.err
    touch go
    ends 0
    logged p_1 p_1 p_2
    holds in/
}

held_open() {
    arrive p_1.json p_2
    script hold <<<'note; exec 4<&0; linger "held.$HM_PAYLOAD_ID" <&4 >/dev/null 2>&1 &'
    once 0 in/ hold
    logged p_1 p_2
    [[ ! -e in/leftovers ]]
    rm log held.*

    arrive p_1.json p_2
    # SMB cannot move a folder that holds an open file.
    if [[ $share == smb ]]; then
        once 4 --no-copy in/ hold
        has "$err" p_2 "hold the payload open" "will not be run again"
        rm held.*
    fi
    once 0 --no-copy in/ hold
    logged p_1 p_2
    holds in/
}

written_here() {
    # Left to itself, the SMB client moves the mtime of a file that was renamed before its writer
    # closed it, as soon as a reader closes it.
    # shellcheck disable=SC2094
    { echo p_1 && mv in/.hypermass/p_1.json in/; } >in/.hypermass/p_1.json
    once 0 in/ cat '{}'
    printed p_1

    # A real rewrite is still noticed, though the inode and the size stay.
    arrive p_1.json
    touch -d yesterday in/p_1.json
    once 0 in/ -c 'cat; [[ -e seen ]] || { touch seen; echo new 1<>in/p_1.json; }'
    printed p_1 new

    # Now and then Samba leaves the time as it was too. This makes that certain.
    [[ $share == smb ]] || return 0
    rm seen
    arrive p_1.json
    touch -d yesterday in/p_1.json
    once 0 in/ -c 'cat; [[ -e seen ]] || { touch seen; write-unseen new in/p_1.json; }'
    printed p_1 new
}

replaced_on_the_server() {
    # Samba would not hear of a change that is made behind its back.
    [[ $share != smb ]] || return 0
    arrive p_1.json p_2
    export server=/srv/${share%[34]}/$case.$share/in
    once 0 --no-verify --no-copy in/ -c 'cat; [[ ! -e seen.$HM_PAYLOAD_ID ]] || exit 0; touch seen.$HM_PAYLOAD_ID
        cat "$1" >/dev/null; echo newer >new; mv new "$server/${1#*/in/}"'
    printed p_1 newer p_2 newer
}

try() {
    export T=/var/tmp/$case.$share
    mkdir -p "$T/bin" "/mnt/$share/$case.$share/in/.hypermass"
    cd "$T"
    ln -s "/mnt/$share/$case.$share" near
    ln -s near/in in
    PATH=$T/bin:$PATH started=()
    trap 'echo "failed: $BASH_COMMAND" >&2' ERR
    "$case"
}

for share in smb nfs3 nfs4; do
    for case in main_job harmful_handler redo_and_free lock_and_kill held_open written_here replaced_on_the_server; do
        (set -Ee && try) >"/job/$case.$share.log" 2>&1
        echo $? >"/job/$case.$share.status"
    done &
done
wait

dead_server() {
    rm in near
    mkdir -p in/.hypermass
    arrive p_1.json
    rpc.nfsd 0
    once 0 in cat
    printed p_1
    same "$err" ""
}

share=nfs3 case=dead_server
(set -Ee && try) >"/job/$case.$share.log" 2>&1
echo $? >"/job/$case.$share.status"
# The shutdown would wait for the server.
rpc.nfsd 4
