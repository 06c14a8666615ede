"""tern-diag's own context: scripts, the prompt, path checks, traffic and captures."""

import os
import re
import signal
import time
from pathlib import Path

import pytest
from conftest import APPS, PATIENCE, End, captured, diag, run


def test_every_mode_runs_against_tern_perf_and_is_captured(start, ends, scratch):
    server = start(ends[0].command("tern-perf", "serve", "--port", "0"))
    peer = server.address()
    text = diag(start, ends[1], f"""
        capture start {scratch}/all.pcapng
        check {peer}
        ping {peer} 3 2K
        capture stop
        start echo --seconds 0.05
        wait
        set faults loss=0.02
        start flood --api rpc
        start incast --size 64K --peers 3
        start verified --size 100K
        sleep 0.3
        show pool all
        stop
        show port all""")
    assert re.findall(r"^ok +(\w+)", text, re.M) == ["link", "neighbour", "handshake", "mtu"]
    assert f"3 answers from {peer}" in text and "half round trip" in text
    assert len(re.findall(r"^sent ([1-9]\d*), delivered \1, corrupt (?:0|not)", text, re.M)) == 4
    assert re.search(r"^faults_lost +[1-9]", text, re.M) and re.search("^elsewhere +0$", text, re.M)
    packets = captured(scratch / "all.pcapng", "frame.packet_flags_direction", "tern.type",
                       "udp.dstport", "arp.opcode")
    assert len(packets) == int(re.search(r"^packets +(\d+)", text, re.M)[1])
    hellos = {(int(way, 16), port) for way, kind, port, _ in packets if kind == "16"}
    assert hellos == {(2, peer.split(":")[1])}
    assert any(int(way, 16) == 1 and kind == "18" for way, kind, *_ in packets)
    assert any(arp for *_, arp in packets) == ends[1].link.startswith("ethdev")


def test_tern_perf_runs_against_a_sink(start, scratch):
    (scratch / "script").write_text("start sink\nsleep 100\n")
    sink = start([APPS / "tern-diag", "--port", "0", "--script", scratch / "script"])
    start([APPS / "tern-perf", "bw", "--verify", "--seconds", "0.1", "--peer",
           sink.address()]).finish()
    sink.popen.send_signal(signal.SIGTERM)
    sink.finish(1)
    assert sink.stderr.endswith("interrupted\n")


def test_a_script_goes_on_and_names_each_failure(start, scratch):
    lines = ["show port  # a comment", "", "shw port", "show", "set peer_timout 1s",
             "set max_peers 7", "set link udp:nowhere", "ping", "sleep soon", "capture stop",
             f'capture start "{scratch}/a script"', "start flood 127.0.0.1 --api x", "show config",
             "quit", "not reached"]
    script = scratch / "a script"
    content = "\r\n".join(lines).encode("utf-8-sig")
    script.write_bytes(content)
    process = start([APPS / "tern-diag", "--script", script])
    text = process.finish(1).decode()
    failures = dict(re.findall(r"^.*a script:(\d+): (.*)", process.stderr, re.M))
    expected = {"3": "no command", "4": "write: show", "5": "peer_timeout", "7": "nowhere",
                "8": "give an address", "9": "not a number", "10": "no capture", "11": "exists",
                "12": "--api"}
    assert failures.keys() == expected.keys()
    assert all(expected[line] in failures[line] for line in expected)
    assert re.search(r"^link +udp:127.0.0.1\n(.*\n)*max_peers +7$", text, re.M)
    assert script.read_bytes() == content


def test_a_capture_keeps_to_its_limits_over_ipv6(start, new_host, scratch):
    (scratch / "key").write_text("never to be seen outside the key file")
    end = End("udp:::1", prefix=new_host().inside, conf=["--key-file", scratch / "key"])
    text = diag(start, end, f"""
        capture start {scratch}/short.pcapng 100 20K
        start sink
        start verified [::1] --seconds 0.1
        wait
        capture stop
        show config""")
    sizes = captured(scratch / "short.pcapng", "frame.cap_len", "frame.len", "ipv6.src",
                     "tern.type")
    assert ["100", "1500", "::1", "1"] in sizes
    assert (scratch / "short.pcapng").stat().st_size <= 20480
    assert re.search(r"^dropped_file_limit +[1-9]", text, re.M) and "never" not in text
    assert re.search(r"^key_file +given", text, re.M)


@pytest.mark.parametrize("kind", ["kernel", "dpdk"])
def test_a_path_check_names_the_step_that_fails(start, new_host, kind):
    switch, hosts = new_host(), (new_host(), new_host())
    switch.run("ip link add bridge up type bridge")
    switch.run("sysctl --ignore net.bridge.bridge-nf-call-iptables=0")
    for side, host in enumerate(hosts):
        host.join("wire", switch, f"side{side}")
        switch.run(f"ip link set side{side} master bridge")
        host.run("ethtool -K wire tx off")
    start(hosts[0].kernel("192.0.2.1/24").command("tern-perf", "serve")).address()
    end = getattr(hosts[1], kind)("192.0.2.2/24")

    def failures(script):
        return re.findall(r"^FAIL +(\w+) +(.*)", diag(start, end, script, status=1), re.M)

    switch.run("ip link set side0 mtu 1200")
    steps, reasons = zip(*failures("""set eager_limit 0
        check 192.0.2.1
        set peer_timeout 300ms
        check 198.51.100.1
        check 192.0.2.9
        check 192.0.2.1:9"""))
    assert steps == ("mtu", "neighbour", "neighbour", "handshake")
    assert re.match(r"frames of 11[67]\d bytes pass", reasons[0]) and "no route" in reasons[1]
    if kind == "kernel":
        switch.run("ip link set side1 down")
        while "state UP" in hosts[1].run("ip link show wire"):
            time.sleep(0.05)
        assert failures("check 192.0.2.1")[0][0] == "link"


class Terminal:
    def __init__(self, socket):
        self.tmux = ["tmux", "-f", "/dev/null", "-S", socket]

    def keys(self, *keys):
        run(*self.tmux, "send-keys", *keys)

    def shows(self, pattern):
        deadline = time.monotonic() + PATIENCE / 4
        while not (found := re.search(pattern, screen := run(*self.tmux, "capture-pane", "-p"),
                                      re.M)):
            assert time.monotonic() < deadline, screen
            time.sleep(0.02)
        return found


@pytest.fixture
def terminal(scratch):
    terminal = Terminal(scratch / "tmux")
    run(*terminal.tmux, "new-session", "-d", "-x", "80", "-y", "24", "sh")
    shell = int(run(*terminal.tmux, "display", "-p", "#{pane_pid}"))
    yield terminal
    for child in Path(f"/proc/{shell}/task/{shell}/children").read_text().split():
        os.kill(int(child), signal.SIGKILL)
    run(*terminal.tmux, "kill-server")


def test_the_prompt_and_top_in_a_terminal(terminal):
    terminal.keys(f"{APPS}/tern-diag -i --port 0; echo status $?; stty", "Enter")
    terminal.shows("^tern>$")
    terminal.keys("s", "Tab")
    terminal.shows(r"^ start +Serve")
    terminal.keys("ta", "Tab", "si", "Tab", "Enter")
    address = terminal.shows(r"^listening on (\S+)\ntern>")[1]
    terminal.keys(f"start flood {address} --load 1000", "Enter", "sleep 1000", "Enter")
    terminal.shows(r"sleep 1000\n\n")
    terminal.keys("C-c")
    terminal.shows(r"\^C\ntern>$")
    terminal.keys("top 0.1", "Enter")
    terminal.shows(rf"\Atern-diag: connections 4(.*\n)* *\d+ +{address} +application +[1-9]"
                   r"(.*\n)*q quits")
    terminal.keys("q")
    terminal.shows(r"top 0.1\ntern>$")
    terminal.keys("Up", "Up")
    terminal.shows(r"top 0.1\ntern> sleep 1000$")
    terminal.keys("C-c", "C-d")
    assert "-icanon" not in terminal.shows(r"delivered (.*\n)*status 0\nspeed(.*\n)*[$#]")[0]
