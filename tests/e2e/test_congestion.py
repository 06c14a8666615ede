"""Congestion in the kernel's queues. scripts/bench-congestion measures the shares."""

import json


def test_four_senders_back_off_from_a_queue_that_overflows(start, new_host):
    switch, *hosts = (new_host() for _ in range(6))
    switch.run("ip link add bridge up type bridge")
    for side, host in enumerate(hosts):
        host.join("wire", switch, f"side{side}")
        switch.run(f"ip link set side{side} master bridge")
    switch.run("tc qdisc add dev side0 root tbf rate 100mbit burst 16k limit 128k")
    ends = [host.kernel(f"192.0.2.{i + 1}/24") for i, host in enumerate(hosts)]
    server = start(ends[0].command("tern-perf", "serve"))
    clients = [start(end.command("tern-perf", "bw", "--peer", server.address(), "--api", "stream",
                                 "--size", "64K", "--window", "8", "--seconds", "2", "--verify",
                                 "--json")) for end in ends[1:]]
    reports = [json.loads(client.finish()) for client in clients]
    assert all(report["corrupt"] == 0 and report["delivered"] > 0 for report in reports)
    assert all(report["counters"]["window_cuts"] > 0 for report in reports)
    # Fixed windows resend most of their frames here.
    assert (sum(report["retransmits"] for report in reports) <
            0.25 * sum(report["counters"]["frames_sent"] for report in reports))
