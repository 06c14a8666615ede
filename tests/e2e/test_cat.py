import os
import pty
import subprocess
import time

import pytest
from conftest import FAULTS, End, copy, listen, send


@pytest.mark.parametrize("mode", ["inline", "dedicated"])
def test_a_file_crosses_a_bad_network_intact(start, ends, real_file, mode):
    copy(start, ends, real_file, ["--mode", mode, "--faults", FAULTS + "1"],
         ["--mode", mode, "--faults", FAULTS + "2"])


def test_a_route_that_cannot_segment_still_carries_a_file(start, veth, real_file):
    for host in veth:
        host.run("ip link set wire mtu 1300")
    copy(start, (veth[0].kernel("192.0.2.1/24"), veth[1].kernel("192.0.2.2/24")), real_file)


def test_empty_input_is_a_success(start):
    listener = listen(start)
    sender = send(start, listener)
    assert listener.finish() == b""
    sender.finish()
    assert sender.stderr == ""


def test_slow_pipes_outlast_the_peer_timeout(start):
    timeout = ["--set", "peer_timeout=1s"]
    listener = listen(start, End(), *timeout)
    sender = send(start, listener, End(), *timeout, stdin=subprocess.PIPE)
    sender.popen.stdin.write(b"first")
    sender.popen.stdin.flush()
    assert listener.popen.stdout.read(5) == b"first"
    # Fills the listener's pipe, so that both processes are blocked.
    sender.popen.stdin.write(b"x" * 100_000)
    sender.popen.stdin.flush()
    time.sleep(2.5)
    assert listener.popen.stdout.read(100_000) == b"x" * 100_000
    sender.finish()
    listener.finish()


def test_a_full_disk_fails_both_ends(start, real_file):
    with open("/dev/full", "wb") as stdout, real_file.open("rb") as stdin:
        listener = listen(start, stdout=stdout)
        sender = send(start, listener, stdin=stdin)
    for process in (sender, listener):
        process.finish(1)
        assert "No space left on device" in process.stderr


@pytest.mark.parametrize("victim", [0, 1])
def test_a_killed_peer_is_an_error_not_an_end_of_file(start, victim):
    timeout = ["--set", "peer_timeout=1s"]
    listener = listen(start, End(), *timeout)
    sender = send(start, listener, End(), *timeout, stdin=subprocess.PIPE)
    sender.popen.stdin.write(b"x")
    sender.popen.stdin.flush()
    assert listener.popen.stdout.read(1) == b"x"
    pair = [listener, sender]
    pair[victim].popen.kill()
    pair[1 - victim].finish(1)
    assert "unreachable (last heard" in pair[1 - victim].stderr


def test_a_second_sender_cannot_continue_a_dead_ones_stream(start, scratch):
    listener = listen(start)
    first = send(start, listener, End(), "--port", "29000", stdin=subprocess.PIPE)
    # The listener gets stuck in a write, and then the small pieces use up all its receives.
    for size in [100_000] + [10] * 12:
        first.popen.stdin.write(b"A" * size)
        first.popen.stdin.flush()
        time.sleep(0.02)
    assert listener.popen.stdout.read(1) == b"A"
    first.popen.kill()
    first.popen.wait()
    (scratch / "second").write_bytes(b"BBBB")
    with (scratch / "second").open("rb") as stdin:
        second = send(start, listener, End(), "--port", "29000", stdin=stdin)
    time.sleep(0.5)
    assert b"B" not in listener.finish(1)
    second.finish(1)


def test_a_full_stderr_does_no_harm(start):
    with open("/dev/full", "wb") as stderr:
        start(End().command("tern-cat", "--bad"), stderr=stderr).finish(2)


def test_progress_shows_on_a_terminal(start, real_file):
    screen, terminal = pty.openpty()
    with real_file.open("rb") as stdin:
        listener = listen(start, stdout=subprocess.DEVNULL)
        send(start, listener, stdin=stdin, stderr=terminal).finish()
    assert b"19.1 MiB in" in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    listener.finish()
    assert "MiB" not in listener.stderr
