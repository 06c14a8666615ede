"""Soft-RoCE and PCI NICs. scripts/test-devices runs this inside scripts/guest."""

import re
import select
import time
from pathlib import Path

import pytest
from conftest import (APPS, EAL, FULL, Capture, End, Pair, captured, copy, diag, listen, measure,
                      profile, run)

HUGEPAGES = ["--in-memory", "--log-level=*:error"]
NICS = ["0000:00:02.0", "0000:00:03.0"]
VERBS = [End("verbs:198.18.0.1"), End("verbs:198.18.0.2")]


def nic(index, options):
    return End(f"ethdev:{NICS[index]},{options}", eal=[*HUGEPAGES, "-a", NICS[index]])


def both_nics(options="", network="192.0.2.{}/24"):
    links = [f"ethdev:{name},ip={network.format(i + 1)}{options}" for i, name in enumerate(NICS)]
    return Pair(links, HUGEPAGES, attaches="heap,mbufs")


def ip(command):
    return run("ip", *command.split())


def tell_qemu(command):
    """The first newline ends whatever the terminal echoed to the monitor before it was set raw."""
    with open("/dev/ttyS1", "r+b", buffering=0) as monitor:
        monitor.write(f"\n{command}\n".encode())
        said = b""
        while not (answer := re.search(rf"{command}\S*\r+\n(.*)\(qemu\)".encode(), said, re.S)):
            assert select.select([monitor], [], [], 60)[0], said
            said += monitor.read(4096)
    assert answer[1] == b""


@pytest.fixture
def small_file(scratch):
    path = scratch / "input"
    path.write_bytes(bytes(range(251)) * 1200)
    return path


def test_the_suites_pass_on_verbs():
    Pair([end.link for end in VERBS], EAL, attaches="heap,mbufs").run_suites()


def test_verbs_work_over_ipv6_with_the_largest_mtu_and_hugepages():
    ip("link set roce mtu 9000")
    try:
        pair = Pair(["verbs:2001:db8:f::1,dscp=26", "verbs:2001:db8:f::2"],
                    [*HUGEPAGES, "--no-pci"], attaches="heap,mbufs")
        pair.run_suites() if FULL else pair.run("links", "*EverySize*")
    finally:
        ip("link set roce mtu 1500")


def test_two_processes_find_each_other_over_verbs(start):
    engines = ["--set", "engines=2", "--faults", "loss=0.01"]
    measure(start, VERBS, "bw", "--size", "100K", "--peers", "3", "--seconds", "0.5", *engines,
            server_args=engines)


def test_verbs_carry_encrypted_frames(start, small_file):
    key = small_file.with_name("key")
    key.write_bytes(bytes(range(32)))
    copy(start, VERBS, small_file, ["--key-file", key], ["--key-file", key])


def test_tern_diag_checks_and_captures_verbs_and_finds_its_mbufs(start, scratch):
    peer = listen(start, VERBS[0]).address()
    text = diag(start, VERBS[1],
                f"capture start {scratch}/verbs.pcapng\ncheck {peer}\nshow pool all")
    assert re.search(r"^in_device +12\d\d\n(.*\n)*elsewhere +0$", text, re.M)
    packets = captured(scratch / "verbs.pcapng", "ip.src", "tern.type")
    assert ["198.18.0.2", "16"] in packets and ["198.18.0.1", "18"] in packets


def test_the_memlock_limit_is_named(start):
    limited = ["prlimit", "--memlock=65536", "setpriv", "--bounding-set=-ipc_lock"]
    listener = listen(start, End(VERBS[0].link, prefix=limited))
    listener.finish(1)
    assert "the memlock limit is 64 KiB: raise it with `ulimit -l unlimited`" in listener.stderr


def test_unusable_verbs_devices_are_refused(start):
    ip("link set roce mtu 1000")
    try:
        for link, message in [(VERBS[0].link, "raise its interface's MTU"),
                              ("verbs:198.18.0.9", "no RDMA device has this address")]:
            listener = listen(start, End(link))
            listener.finish(1)
            assert message in listener.stderr
    finally:
        ip("link set roce mtu 1500")


def test_the_doctor_finds_the_devices():
    text = run(APPS / "tern-diag", "doctor")
    for subject in ("hugepages", "iommu", "vfio", "verbs +rxe0", f"port +-a {NICS[0]}"):
        assert re.search(f"^ok +{subject}", text, re.M), text


def test_the_roce_profile(start, small_file):
    ip("address add 192.0.2.1/32 dev roce")
    try:
        copy(start, (profile("roce"), VERBS[1]), small_file)
    finally:
        ip("address delete 192.0.2.1/32 dev roce")


def test_the_pci_profile(start, small_file):
    ours = profile("pci", eal=[*HUGEPAGES, "-a", NICS[0]])
    copy(start, (ours, nic(1, "ip=192.0.2.2/24,mtu=9000")), small_file, ["--mode", "dedicated"])


def test_the_suites_pass_on_e1000():
    both_nics().run_suites()


def test_e1000_carries_jumbo_frames_over_ipv6_on_a_vlan():
    pair = both_nics(",mtu=9000,vlan=7", "2001:db8::{}/64")
    pair.run_suites() if FULL else pair.run("links", "*EverySize*:*OnlyRegistered*inline")


def test_the_kernel_and_tshark_accept_e1000_frames_with_and_without_offloads(start, small_file):
    ip("link add tagged link wire up type vlan id 7")
    try:
        ip("address add 192.0.2.9/24 dev tagged")
        ip("address add 2001:db8::9/64 dev tagged nodad")
        capture = Capture(start, [], "wire", small_file.parent)
        for own, kernel in [("192.0.2.1/24", "192.0.2.9"), ("2001:db8::1/64", "2001:db8::9")]:
            for offloads in ("on", "off"):
                ours = nic(0, f"ip={own},vlan=7,mtu=9000,dscp=46,offloads={offloads}")
                copy(start, (End(f"udp:{kernel},mtu=9000"), ours), small_file)
        frames = capture.frames("ip.src", "ipv6.src", "vlan.id", "frame.len")
    finally:
        ip("link delete tagged")
    ours = [each for each in frames if each["ip.src"] + each["ipv6.src"] in
            ("192.0.2.1", "2001:db8::1")]
    assert {(each["vlan.id"], each["wrong"]) for each in ours} == {("7", "")}
    assert sum(each["frame.len"] == "9018" for each in ours) >= 4 * 30


def test_a_transfer_outlives_a_pulled_cable(start):
    def received():
        """Datagrams that reached a socket, so nothing from before the client started."""
        return int(re.search(r"Udp: (\d+)", Path("/proc/net/snmp").read_text())[1])

    def pull_and_replace():
        enough, deadline = received() + 300, time.monotonic() + 60
        while received() < enough:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        for state in ("off", "on"):
            tell_qemu(f"set_link nic0 {state}")
            time.sleep(1.5)

    ip("address add 192.0.2.9/24 dev wire")
    try:
        report = measure(start, (End("udp:192.0.2.9"), nic(0, "ip=192.0.2.1/24")), "bw", "--size",
                         "100K", "--seconds", "5", meanwhile=pull_and_replace)
    finally:
        ip("address flush dev wire")
    assert report["counters"]["link_downs"] == 1


def test_rte_flow_steers_each_port_to_its_engine(start, new_host):
    host = new_host()
    host.run("ip tuntap add wire mode tap multi_queue")
    ends = host.kernel("192.0.2.2/24"), host.dpdk("192.0.2.1/24", "tap")

    def wait_for_rules():
        deadline = time.monotonic() + 60
        while host.run("tc filter show dev wire parent 1:").count("queue_mapping") < 8:
            assert time.monotonic() < deadline

    report = measure(start, ends, "rate", "--peers", "8", "--seconds", "3", "--set", "engines=2",
                     meanwhile=wait_for_rules)
    assert report["counters"]["link_hand_offs"] == 0
