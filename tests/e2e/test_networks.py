"""Tern among Linux hosts: routers, VLANs, IPv6, narrow hops and several rails."""

import re
import signal
import time

import pytest
from conftest import APPS, CPUS, EAL, Capture, End, copy, listen, measure

VERSIONS = {"ipv4": ("198.18.{}.{}", "/24"), "ipv6": ("2001:db8:{}::{}", "/64")}


@pytest.fixture(params=VERSIONS)
def address(request):
    """The address of a host on a numbered network, with its prefix unless it is `bare`."""
    pattern, prefix = VERSIONS[request.param]
    return lambda network, host, bare=False: pattern.format(network, host) + prefix * (not bare)


def routed_hosts(new_host, address, mtus=(1500, 1500)):
    """Two hosts, each with address 1 on its own network, and a router between them."""
    router = new_host()
    router.run("sysctl net.ipv4.conf.all.forwarding=1 net.ipv6.conf.all.forwarding=1")
    hosts = new_host(), new_host()
    for network, host in enumerate(hosts):
        host.join("wire", router, f"side{network}", mtus[network])
        router.kernel(address(network, 9), f"side{network}")
    return router, hosts


def dpdk_behind(host, address, network, options=""):
    return host.dpdk(address(network, 1), options=f",gw={address(network, 9, True)}{options}")


@pytest.fixture
def small_file(real_file):
    real_file.write_bytes(real_file.read_bytes()[:300_001])
    return real_file


def test_frames_cross_a_router_and_tshark_finds_nothing_wrong(start, new_host, address, small_file):
    router, hosts = routed_hosts(new_host, address)
    capture = Capture(start, router.inside, "side1", small_file.parent)
    ends = [dpdk_behind(host, address, network, ",dscp=46") for network, host in enumerate(hosts)]
    copy(start, ends, small_file)
    listen(start, ends[1]).address()
    for size in (0, 57, 1452):
        assert "2 received" in router.run(f"ping -c2 -i0.05 -w20 -s {size} {address(1, 1, True)}")
    frames = capture.frames("udp.length", "ip.dsfield.dscp", "ipv6.tclass.dscp", "ip.ttl",
                            "ipv6.hlim")
    assert {frame["wrong"] for frame in frames} == {""}
    datagrams = [frame for frame in frames if frame["udp.length"]]
    assert len(datagrams) > 200
    assert {each["ip.dsfield.dscp"] + each["ipv6.tclass.dscp"] for each in datagrams} == {"46"}
    assert {each["ip.ttl"] + each["ipv6.hlim"] for each in datagrams} == {"64", "63"}


@pytest.mark.parametrize("kernel_sends", [False, True])
@pytest.mark.parametrize("address", ["ipv4"], indirect=True)
def test_a_routers_marks_cut_the_window_and_open_more_paths(start, new_host, address, kernel_sends):
    router, hosts = routed_hosts(new_host, address)
    router.run("nft add table inet marks")
    router.run("nft add chain inet marks some { type filter hook forward priority 0 ; }")
    router.run("nft add rule inet marks some numgen inc mod 50 0 ip ecn ect0 ip ecn set ce")
    ends = [dpdk_behind(hosts[0], address, 0), hosts[1].kernel(address(1, 1))]
    hosts[1].run(f"ip route add default via {address(1, 9, True)}")
    counters = measure(start, ends if kernel_sends else ends[::-1], "bw", "--window", "4",
                       "--seconds", "0.3", "--set", "queue_target=50ms")["counters"]
    assert counters["frames_marked"] > 0 and counters["window_cuts"] > 0
    assert counters["paths_up"] > 0


@pytest.mark.parametrize("kernel_listens", [False, True])
def test_a_kernel_socket_and_a_port_talk_through_a_router(start, new_host, address, small_file,
                                                          kernel_listens):
    router, hosts = routed_hosts(new_host, address)
    ends = [dpdk_behind(hosts[0], address, 0), hosts[1].kernel(address(1, 1), options=",dscp=10")]
    hosts[1].run(f"ip route add default via {address(1, 9, True)}")
    capture = Capture(start, router.inside, "side1", small_file.parent)
    copy(start, ends[::-1] if kernel_listens else ends, small_file)
    frames = capture.frames("ip.dsfield.dscp", "ipv6.tclass.dscp")
    assert "10" in {each["ip.dsfield.dscp"] + each["ipv6.tclass.dscp"] for each in frames}


def test_a_vlan_keeps_hosts_apart(start, veth, address, small_file):
    capture = Capture(start, veth[0].inside, "wire", small_file.parent)
    ends = [host.dpdk(address(0, i + 1), options=",vlan=7") for i, host in enumerate(veth)]
    copy(start, ends, small_file)
    frames = capture.frames("udp.length", "vlan.id")
    datagrams = [frame for frame in frames if frame["udp.length"]]
    assert {(each["vlan.id"], each["wrong"]) for each in datagrams} == {("7", "")}
    outsider = veth[1].dpdk(address(0, 2), options=",vlan=8")
    start(outsider.command("tern-cat", "--peer", listen(start, ends[0]).address(), "--set",
                           "peer_timeout=300ms")).finish(1)


def test_jumbo_frames_get_past_a_silent_narrow_hop(start, new_host, address):
    switch, hosts = new_host(), (new_host(), new_host())
    switch.run("ip link add bridge up type bridge")
    for side, host in enumerate(hosts):
        host.join("wire", switch, f"side{side}", 9000)
        switch.run(f"ip link set side{side} master bridge")
        host.run("ethtool -K wire tx off")
    switch.run("ip link set side0 mtu 1500")
    # With that hook on, the bridge would fragment.
    switch.run("sysctl --ignore net.bridge.bridge-nf-call-iptables=0")
    ends = [host.kernel(address(0, i + 1), options=",mtu=9000") for i, host in enumerate(hosts)]
    report = measure(start, ends, "bw", "--seconds", "0.3")
    assert report["counters"]["mtu_reductions"] >= 1


def test_a_rail_is_cut_and_mended_in_mid_transfer(start, new_host):
    hosts = new_host(), new_host()
    for rail in range(2):
        hosts[0].join(f"rail{rail}", hosts[1])
        hosts[1].run(f"tc qdisc add dev rail{rail} root tbf rate 200mbit burst 70k limit 1m")
    ends = [End(";".join(host.kernel(f"198.18.{rail}.{side + 1}/24", f"rail{rail}").link
                         for rail in range(2)), prefix=host.inside)
            for side, host in enumerate(hosts)]

    def wait_for_traffic(rail):
        def sent():
            return int(hosts[1].run(f"cat /sys/class/net/rail{rail}/statistics/tx_bytes"))

        enough, deadline = sent() + 2_000_000, time.monotonic() + 20
        while sent() < enough:
            assert time.monotonic() < deadline

    def cut_each():
        for rail in range(2):
            wait_for_traffic(rail)
            hosts[0].run(f"ip link set rail{rail} down")
            wait_for_traffic(1 - rail)
            hosts[0].run(f"ip link set rail{rail} up")
            wait_for_traffic(rail)

    report = measure(start, ends, "bw", "--seconds", "8", meanwhile=cut_each)
    assert report["counters"]["paths_down"] >= 2


def test_the_forwarder_forwards_while_it_exchanges_messages(start, new_host):
    left, right, *middle = (new_host() for _ in range(4))
    middle[0].join("trunk", middle[1])
    for host, box in zip((left, right), middle):
        host.join("wire", box)
    left.kernel("192.0.2.1/24")
    right.kernel("192.0.2.2/24")
    forwarders = [
        start([*box.inside, APPS / "examples/forwarder", *EAL, f"--lcores=0@({CPUS})",
               "--vdev=net_af_packet0,iface=trunk", "--vdev=net_af_packet1,iface=wire", "--",
               *arguments])
        for box, arguments in zip(middle, (["192.0.2.11/24"], ["192.0.2.12/24", "192.0.2.11"]))]
    for forwarder in forwarders:
        forwarder.address()
    assert "20 received" in left.run("ping -c20 -i0.02 -w30 192.0.2.2")
    for forwarder in forwarders:
        forwarder.popen.send_signal(signal.SIGUSR1)
        forwarder.said("Tern is closed")
    assert "5 received" in left.run("ping -c5 -i0.02 -w30 192.0.2.2")
    counts = []
    for forwarder in forwarders:
        forwarder.popen.terminate()
        counts.append([int(number) for number in re.findall(rb"\d+", forwarder.finish())])
    assert counts[0][0] >= 50 and counts[0][1] >= counts[1][2] > 0
