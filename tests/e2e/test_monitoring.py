"""Looking into a running application from outside; its log and its trace."""

import json
import re
import signal
import socket

import pytest
from conftest import APPS, EAL, PATIENCE, End, captured, diag, eventually, measure, run
from prometheus_client.parser import text_string_to_metric_families


@pytest.fixture(autouse=True)
def own_telemetry_folder(scratch, monkeypatch):
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(scratch))


def look(start, application, how, *args, status=0, **streams):
    process = start([APPS / "tern-diag", how, str(application.popen.pid), *args], **streams)
    return process.finish(status).decode() + process.stderr


def metrics(start, application):
    families = text_string_to_metric_families(look(start, application, "metrics"))
    return [sample for family in families for sample in family.samples]


@pytest.fixture
def server(start):
    process = start([APPS / "tern-perf", "serve", "--port", "0"])
    process.address()
    return process


def test_the_lossy_one_of_five_peers_stands_out(start, server):
    clients = [start([APPS / "tern-perf", "rate", "--size", "8K", "--load", "500", "--seconds",
                      "999", "--peer", server.address(), "--link", f"udp:127.0.0.{host}",
                      "--faults", f"loss={0.02 * (host == 4)}"]) for host in range(2, 7)]

    def counts():
        peers = {}
        for sample in metrics(start, server):
            if sample.name.startswith("tern_peer_"):
                host = sample.labels["peer"].split(":")[0]
                peers.setdefault(host, {})[sample.name[10:]] = sample.value
        enough = [peer["frames_received_total"] > 3000 for peer in peers.values()]
        return enough == [True] * 5 and peers

    for host, peer in eventually(counts).items():
        missing = peer["frames_skipped_total"] / peer["frames_received_total"]
        assert 0.01 < missing < 0.04 if host == "127.0.0.4" else missing < 0.005
    assert re.search(r"RTT/us\n *\d+ +127.0.0.4:", look(start, server, "top", "--count", "1"))
    for client in clients:
        assert client.popen.poll() is None


def test_every_telemetry_command_answers(server, scratch):
    def ask(command):
        telemetry.send(command.encode())
        return json.loads(telemetry.recv(65536))[command]

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as telemetry:
        telemetry.settimeout(PATIENCE)
        telemetry.connect(str(scratch / f"dpdk/tern-{server.popen.pid}/dpdk_telemetry.v2"))
        assert json.loads(telemetry.recv(65536))["pid"] == server.popen.pid
        answers = {name: ask(name) for name in ask("/") if name.startswith("/tern/")}
    assert len(answers) == 12
    assert [row["worker"] for row in answers["/tern/worker"].values()] == [server.address()]
    assert answers["/tern/port"]["0_0_0"]["state"] == "up"
    assert answers["/tern/lcore"]["0_0_0"]["workers"] == 1
    assert "no capture" in answers["/tern/capture/stop"]["error"]


def test_attach_pages_through_many_peers_and_captures(start, server, scratch):
    start([APPS / "tern-perf", "lat", "--peers", "70", "--seconds", "0.01", "--peer",
           server.address()]).finish()
    client = start([APPS / "tern-perf", "rate", "--load", "2000", "--seconds", "999", "--peer",
                    server.address()])
    eventually(lambda: any(sample.labels.get("state") == "connected"
                           for sample in metrics(start, server)))
    (scratch / "script").write_text("""set log_level info
        capture start live.pcapng
        sleep 0.2
        capture stop
        show peer
        clear stats
        show config
        show worker all""")
    text = look(start, server, "attach", "--script", "script", cwd=scratch)
    assert len(re.findall(rf"^ *{server.address().split(':')[1]} +127", text, re.M)) in (70, 71)
    assert re.search("^connections_opened +0$", text, re.M) and re.search("log_level +info", text)
    assert ["1"] in captured(scratch / "live.pcapng", "tern.type")
    client.popen.terminate()
    server.said(r"TERN: worker \d+, peer 127.0.0.1:\d+: the peer closed the connection$")


def test_drops_show_with_their_reasons(start, server):
    host, port = server.address().split(":")
    server.popen.send_signal(signal.SIGSTOP)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for _ in range(20000):
            sender.sendto(bytes(1400), (host, int(port)))
    server.popen.send_signal(signal.SIGCONT)

    def drops():
        found = {sample.name: sample.value for sample in metrics(start, server)
                 if re.match("tern_(port|worker)_dropped", sample.name) and sample.value}
        return sum(found.values()) == 20000 and found

    assert eventually(drops).keys() == {"tern_port_dropped_overrun_total",
                                        "tern_worker_dropped_malformed_total"}


def test_what_cannot_be_looked_into_is_explained(start, server):
    silent = start(End(eal=[*EAL, "--no-telemetry"]).command("tern-perf", "serve", "--port", "0"))
    silent.address()
    assert "--no-telemetry" in look(start, silent, "top", status=1)
    silent.popen.terminate()
    silent.finish()
    assert "there is no process" in look(start, silent, "attach", status=1)
    server.popen.send_signal(signal.SIGSTOP)
    assert "is it stopped?" in look(start, server, "metrics", status=1)


def test_a_stopped_process_holds_no_other_up_and_no_folder_is_left(start, server, scratch):
    server.popen.send_signal(signal.SIGSTOP)
    for _ in range(4):
        diag(start, End(), "show lcore")
    server.popen.kill()
    server.popen.wait()
    diag(start, End(), "show lcore")
    assert not list((scratch / "dpdk").iterdir())


def test_requests_are_traced_from_post_to_completion(start, scratch):
    traced = End(eal=[*EAL, "--trace=lib.tern.*", f"--trace-dir={scratch}/trace",
                      "--trace-bufsz=8M", "--log-level=lib.tern:info"])
    report = measure(start, (End(), traced), "rate", "--api", "rpc", "--load", "2000", "--seconds",
                     "0.1", "--faults", "loss=0.1", server_args=["--port", "0"])
    events = run("babeltrace2", scratch / "trace")
    for point in ("post", "complete"):
        assert len(re.findall(rf'request\.{point}: .*kind = "call"', events)) == report["sent"]
    assert events.count("peer.resend") == report["counters"]["retransmits"] > 0
    assert events.count("peer.up") == events.count("peer.down") == 1


def test_a_thread_that_has_ended_is_in_the_trace(start, scratch):
    traced = End(eal=[*EAL, "--trace=lib.tern.*", f"--trace-dir={scratch}/trace"])
    start(traced.command("tern-perf", "lat", "--api", "rpc", "--serve-link", "udp:127.0.0.1",
                         "--mode", "inline", "--seconds", "0.001")).finish()
    assert "request.arrive" in run("babeltrace2", scratch / "trace")
