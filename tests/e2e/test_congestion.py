"""Congestion in the kernel's queues. scripts/bench-congestion measures the shares."""

import json

import pytest
from conftest import measure


@pytest.fixture
def bridged(new_host):
    """Makes a switch with this many hosts on it, at its ports `side0` and so on."""
    def make(count):
        switch, *hosts = (new_host() for _ in range(count + 1))
        switch.run("ip link add bridge up type bridge")
        for side, host in enumerate(hosts):
            host.join("wire", switch, f"side{side}")
            switch.run(f"ip link set side{side} master bridge")
        return switch, hosts

    return make


def test_four_senders_back_off_from_a_queue_that_overflows(start, bridged):
    switch, hosts = bridged(5)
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


@pytest.mark.parametrize("kind", ["kernel", "dpdk"])
@pytest.mark.parametrize("family, prefix, bits",
                         [("ip", "192.0.2.", 24), ("ip6", "2001:db8::", 64)])
def test_marks_are_read_and_echoed(start, bridged, kind, family, prefix, bits):
    switch, hosts = bridged(2)
    switch.run("nft add table bridge marks")
    switch.run("nft add chain bridge marks all { type filter hook forward priority 0 ; }")
    # As a switch does, it marks only frames that say that they will answer to it.
    switch.run(f"nft add rule bridge marks all {family} ecn ect0 {family} ecn set ce")
    ends = [getattr(host, kind)(f"{prefix}{i + 1}/{bits}") for i, host in enumerate(hosts)]
    no_delay = ("--set", "queue_target=50ms")
    counters = measure(start, ends, "bw", "--size", "64K", "--window", "2", "--seconds", "0.1",
                       *no_delay)["counters"]
    assert counters["frames_marked"] > counters["frames_received"] / 2
    assert counters["window_cuts"] > 10
