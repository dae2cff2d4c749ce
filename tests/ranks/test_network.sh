#!/usr/bin/env bash
# One job on two hosts that are joined by TCP. Each is a network namespace of this machine with a name of its own.
source "$(dirname "$0")/lib.sh"

remove_hosts() {
    local host
    for host in "${hosts[@]}"; do
        ip netns delete "$host" 2>/dev/null || true
    done
}

make_hosts() {
    hosts=("fsl-$$-1" "fsl-$$-2")
    command -v ip >/dev/null || skip "there is no ip command"
    trap remove_hosts EXIT
    { ip netns add "${hosts[0]}" && ip netns add "${hosts[1]}" &&
        ip link add wire netns "${hosts[0]}" type veth peer name wire netns "${hosts[1]}" &&
        ip netns exec "${hosts[0]}" unshare --uts true; } 2>/dev/null || skip "network namespaces cannot be made here"
    local i
    for i in 0 1; do
        ip -n "${hosts[i]}" address add "10.77.0.$((i + 1))/24" dev wire
        ip -n "${hosts[i]}" link set wire up
        ip -n "${hosts[i]}" link set lo up
    done
    # In place of ssh.
    cat >enter <<END
#!/usr/bin/env bash
name=fsl-$$-\${1##*.}
shift
exec ip netns exec "\$name" unshare --uts bash -c "hostname \$name; \$*"
END
    chmod +x enter
}

bytes_sent() {
    ip netns exec "${hosts[1]}" cat /sys/class/net/wire/statistics/tx_bytes
}

test_two_hosts_give_the_bits_of_one() {
    needs_open_mpi
    write_job
    together 2 local
    make_hosts
    arguments_for remote distributed=true --json
    OMPI_MCA_btl=self,tcp timeout 200 ip netns exec "${hosts[0]}" "$LAUNCH" --mca plm_rsh_agent "$PWD/enter" \
        --host 10.77.0.1,10.77.0.2 -x ASAN_OPTIONS -n 2 "$FSLTRAIN" "${arguments[@]}" >stdout 2>stderr || fail "it failed"
    same_runs local remote
    # shellcheck disable=SC2016
    holds '$sent > .steps * .exchanged_bytes / 2' --argjson sent "$(bytes_sent)"
}

run_tests
