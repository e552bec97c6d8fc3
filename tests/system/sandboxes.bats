# Places that limit what a process may do.
load ../support/helpers

@test "the main job runs under gVisor" {
    need_root
    need runsc
    put p_1.json p_3.json
    put_folder p_2 p_4
    # The sandbox's changes stay inside it.
    exits 0 runsc --root "$T/runsc" --network=none --ignore-cgroups 'do' bash -ec '
        hm-consume --once --count 2 in -c "sed -i s/p/x/ \$1; cat \$1; touch \$1.log; rm \$1"
        hm-consume --redo 1h in >/dev/null
        hm-consume --once --count 2 in cat
        hm-consume --once -j 2 -b 2 --sync -a store in cat {}
        echo in/* store/*'
    printed x_1 x_2 p_1 p_2 p_3 p_4 in/leftovers store/p_3.json store/p_4
}

with_few_processes() {
    overlay /etc
    put p_{10..49}.json
    add_tester
    exits 0 "${user[@]}" prlimit --nproc=12 hm-consume --once -j 32 in sleep 0.05
    holds in
}

@test "32 jobs get by with room for 12 processes" {
    isolated with_few_processes
}
