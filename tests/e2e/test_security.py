"""Secrets and strangers, with real processes."""

import json
import random
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import FAULTS, Capture, End, copy, listen, send

STRANGER = [sys.executable, Path(__file__).with_name("stranger.py")]


def key_option(folder, seed):
    path = folder / f"key{seed}"
    path.write_bytes(random.Random(seed).randbytes(32))
    return ["--key-file", path]


def test_an_encrypted_file_crosses_a_bad_network_intact(start, ends, real_file):
    key = key_option(real_file.parent, 1)
    copy(start, ends, real_file, [*key, "--faults", FAULTS + "1"], [*key, "--faults", FAULTS + "2"])


@pytest.mark.parametrize("listeners, senders, cause", [
    (1, 2, "it has another"), (None, 1, "it has none"), (1, None, "this worker has none")])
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
    """A listener, and a kernel's end of its link, on which the stranger lives too."""
    veth[0].run("sysctl net.ipv6.conf.wire.disable_ipv6=1")
    listener = listen(start, getattr(veth[0], request.param)("198.18.0.1/16"))
    return listener, veth[1].kernel("198.18.0.2/16")


def expect_service(start, listener, end):
    sender = send(start, listener, end, stdin=subprocess.PIPE)
    sender.popen.stdin.write(b"still here" * 5000)
    sender.finish()
    assert listener.finish() == b"still here" * 5000


def test_a_flood_costs_no_memory_draws_no_more_and_locks_nobody_out(start, veth, victim):
    listener, end = victim

    def resident_kib():
        status = Path(f"/proc/{listener.popen.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1])

    flood = start([*veth[1].inside, *STRANGER, "flood", listener.address()])
    flood.said("^sent 20000$")
    before = resident_kib()
    flood.said("^sent 50000$")
    assert resident_kib() - before < 256
    drawn, sent = (int(veth[1].run(f"cat /sys/class/net/wire/statistics/{way}_bytes"))
                   for way in ("rx", "tx"))
    assert 0 < drawn <= sent + 1000
    expect_service(start, listener, end)
    flood.popen.terminate()
    flood.finish()


def test_a_wrong_id_does_nothing_and_a_liar_loses_only_its_connection(start, veth, victim):
    listener, end = victim
    liar = start([*veth[1].inside, *STRANGER, "lie", listener.address()])
    assert json.loads(liar.finish()) == {"reset_was_for_the_connection": False, "reason": 1}
    expect_service(start, listener, end)
