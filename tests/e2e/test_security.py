"""Secrets and strangers, with real processes."""

import random
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import FAULTS, Capture, End, copy, listen, measure, send

STRANGER = [sys.executable, Path(__file__).with_name("stranger.py")]


def key_option(folder, seed):
    path = folder / f"key{seed}"
    path.write_bytes(random.Random(seed).randbytes(32))
    return ["--key-file", path]


def test_an_encrypted_file_crosses_a_bad_network_intact(start, ends, real_file):
    real_file.write_bytes(real_file.read_bytes()[:2_000_003])
    key = key_option(real_file.parent, 1)
    copy(start, ends, real_file, [*key, "--faults", FAULTS + "1"], [*key, "--faults", FAULTS + "2"])


def test_many_encrypted_peers_share_engines_and_rails(start, scratch):
    args = [*key_option(scratch, 1), "--set", "engines=2"]
    rails = End("udp:[::1];udp:127.0.1.1"), End("udp:[::1];udp:127.0.1.2")
    report = measure(start, rails, "bw", "--peers", "4", "--seconds", "0.3", *args,
                     server_args=args)
    assert report["counters"]["paths_up"] > 0 == report["counters"]["dropped_unauthentic"]


@pytest.mark.parametrize("listeners, senders, cause", [
    (1, 2, "it has another.*"), (None, 1, "it has none"), (1, None, "this worker has none")])
def test_a_wrong_or_missing_secret_is_named(start, scratch, listeners, senders, cause):
    listener = listen(start, End(), *(key_option(scratch, listeners) if listeners else []))
    sender = send(start, listener, End(), *(key_option(scratch, senders) if senders else []))
    sender.finish(1)
    assert re.search(rf"secret.*\({cause}\)", sender.stderr)
    assert listener.popen.poll() is None


def captured_copy(start, veth, ends, scratch, *args):
    """Copies some text. Returns the bytes on the wire, and where the sender had memory mapped."""
    capture = Capture(start, veth[0].inside, "wire", scratch)
    listener = listen(start, ends[0], *args)
    sender = send(start, listener, ends[1], *args, stdin=subprocess.PIPE)
    text = b"attack at dawn " * 3000
    sender.popen.stdin.write(text)
    sender.popen.stdin.flush()
    assert listener.popen.stdout.read(len(text)) == text
    maps = Path(f"/proc/{sender.popen.pid}/maps").read_text()
    sender.finish()
    listener.finish()
    frames = capture.frames("udp.payload")
    return (b"".join(bytes.fromhex(frame["udp.payload"]) for frame in frames),
            [range(int(first, 16), int(end, 16))
             for first, end in re.findall(r"^([4-7]\w{11})-(\w+) rw", maps, re.M)])


def test_a_capture_has_neither_text_nor_secret(start, veth, af_packet, scratch):
    key = key_option(scratch, 1)
    wire, _ = captured_copy(start, veth, af_packet, scratch, *key)
    assert len(wire) > 45_000
    assert b"at dawn" not in wire and key[1].read_bytes()[:8] not in wire


def test_a_capture_in_the_clear_has_no_pointer(start, veth, af_packet, scratch):
    wire, mapped = captured_copy(start, veth, af_packet, scratch)
    assert b"at dawn" in wire and mapped
    words = {struct.unpack_from("<Q", wire, at)[0] for at in range(len(wire) - 7)}
    assert not [word for word in words if any(word in pages for pages in mapped)]


@pytest.fixture(params=["kernel", "dpdk"])
def victim(request, start, veth):
    """A server, and a check that it serves a client from the host where the stranger lives too."""
    veth[0].run("sysctl net.ipv6.conf.wire.disable_ipv6=1")
    end = getattr(veth[0], request.param)("198.18.0.1/16")
    # ASan would take stack frames in turn from 11 MiB a thread, which looks like growth.
    server = start(["env", "ASAN_OPTIONS=detect_stack_use_after_return=0",
                    *end.command("tern-perf", "serve", "--once", "--set", "eager_budget=64K")])
    client = veth[1].kernel("198.18.0.2/16").command(
        "tern-perf", "bw", "--verify", "--seconds", "0.1", "--peer", server.address())
    return server, lambda: (start(client).finish(), server.finish())


def test_a_flood_costs_no_memory_draws_no_more_and_locks_nobody_out(start, veth, victim):
    server, expect_service = victim

    def resident_kib():
        status = Path(f"/proc/{server.popen.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1])

    flood = start([*veth[1].inside, *STRANGER, "flood", server.address()])
    flood.said("^sent 20000$")
    before = resident_kib()
    flood.said("^sent 50000$")
    assert resident_kib() - before < 256
    drawn, sent = (int(veth[1].run(f"cat /sys/class/net/wire/statistics/{way}_bytes"))
                   for way in ("rx", "tx"))
    assert 0 < drawn <= sent + 1000
    expect_service()
    flood.popen.terminate()
    flood.finish()


def test_a_wrong_id_does_nothing_and_a_liar_loses_only_its_connection(start, veth, victim):
    server, expect_service = victim
    for attack in ("false_ack", "overlap", "overlong", "no_credit"):
        liar = start([*veth[1].inside, *STRANGER, attack, server.address()])
        assert liar.finish() == b"closed with reason 1\n"
    expect_service()
