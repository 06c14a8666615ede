import json
import os
import pty
import shutil
import signal
import socket
import time

import pytest
from conftest import APPS, CPUS, EAL, End


def measure(start, ends, *args, server_args=()):
    server = start(ends[0].command("tern-perf", "serve", "--once", "--port", "0", *server_args))
    client = start(ends[1].command("tern-perf", *args, "--peer", server.address(), "--seconds",
                                   "0.1", "--verify", "--json"))
    result = json.loads(client.finish().splitlines()[-1])
    server.finish()
    assert result["sent"] == result["delivered"] > 0
    assert result["corrupt"] == 0
    return result


@pytest.mark.parametrize("test, figure", [("lat", "half_rtt_p50_us"), ("rate", "mmsg_per_s"),
                                          ("bw", "gbit_per_s")])
def test_each_test_runs_on_each_link(start, ends, test, figure):
    result = measure(start, ends, test)
    assert result[figure] > 0
    assert result["mode"] == "inline"
    assert result["link"] == ends[1].link


@pytest.mark.parametrize("api", ["am", "rpc", "stream", "put", "get", "atomic"])
@pytest.mark.parametrize("link, mode", [("udp", "dedicated"), ("memif", "inline"),
                                        ("kernel_to_dpdk", "inline")])
def test_each_service_runs_through_faults(start, request, link, mode, api):
    both = ["--mode", mode, "--faults", "loss=0.02,dup=0.02,reorder=0.02"]
    for test in (["lat"], ["rate"], ["bw"], ["lat", "--size", "4" if api == "atomic" else "50K"]):
        result = measure(start, request.getfixturevalue(link), *test, "--api", api, *both,
                         server_args=both)
        assert result["api"] == api


def test_resends_are_counted_at_both_ends(start, udp):
    result = measure(start, udp, "lat", "--size", "100K", server_args=["--faults", "loss=0.2"])
    assert result["retransmits"] > 0


@pytest.mark.parametrize("mode", ["inline", "dedicated"])
@pytest.mark.parametrize("link", ["udp", "memif"])
def test_many_peers(start, request, link, mode):
    result = measure(start, request.getfixturevalue(link), "rate", "--peers", "20", "--mode", mode)
    assert result["sent"] >= 20


@pytest.mark.parametrize("api, mode", [
    *((api, "inline") for api in ("tag", "am", "rpc", "stream", "put")), ("tag", "dedicated")])
def test_one_worker_has_many_peers_through_a_nat(start, memif, api, mode):
    # The server has room for one size's peers and no more, so it must let each lot go.
    both = ["--mode", mode, "--faults", "loss=0.01", "--set", "max_peers=201"]
    server = start(memif[0].command("tern-perf", "serve", "--once", *both))
    client = start(memif[1].command("tern-perf", "rate", "--peer", server.address(), "--api", api,
                                    "--peers", "200", "--nat", "--window", "1", "--json",
                                    "--size", "32,3000", "--seconds", "0.05", *both))
    results = [json.loads(line) for line in client.finish().splitlines()[-2:]]
    server.finish()
    for result in results:
        assert (result["peers"], result["window"]) == (200, 1)
        assert result["counters"]["connections_opened"] == 200
        assert result["sent"] == result["delivered"] >= 200


def test_a_client_takes_the_aliases_of_one_that_was_killed(start, memif):
    server = start(memif[0].command("tern-perf", "serve", "--set", "peer_timeout=60s"))
    command = memif[1].command("tern-perf", "rate", "--peer", server.address(), "--peers", "20",
                               "--nat", "--port", "40000", "--json", "--seconds", "0.2")
    first = start([*command, "--size", ",".join(["1"] * 500)])
    first.popen.stdout.readline()
    time.sleep(0.1)
    first.popen.kill()
    first.finish(-signal.SIGKILL)
    start(command).finish()
    server.popen.send_signal(signal.SIGINT)
    server.finish()


@pytest.mark.parametrize("api", ["am", "rpc"])
def test_echoes_that_hold_their_buffers_run_through_loss(start, api):
    start(End().command("tern-perf", "lat", "--api", api, "--size", "600,1450", "--verify",
                        "--serve-link", "ring", "--faults", "loss=0.05", "--seconds", "0.2")
          ).finish()


def test_four_pollers_share_two_cores(start):
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    end = End(prefix=["taskset", "-c", cpus])
    dedicated = ["--mode", "dedicated"]
    result = measure(start, (end, end), "lat", *dedicated, server_args=dedicated)
    assert result["mode"] == "dedicated"


@pytest.mark.parametrize("link, test", [("memif", "bw"), ("memif", "lat --size 3000"),
                                        ("udp", "rate --size 3000 --api get")])
def test_the_bare_link_is_timed_around_each_round(start, request, link, test):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        bare = ["--bare", "udp:%s:%d" % probe.getsockname() if link == "udp" else "net_memif1"]
    result = measure(start, request.getfixturevalue(link), *test.split(), *bare, server_args=bare)
    assert len(result["bare"]) == len(result["rounds"]) + 1
    assert all(baseline["figure"] > 0 for baseline in result["bare"])


def test_a_stream_runs_beside_the_round_trips(start, memif):
    assert measure(start, memif, "lat", "--beside-stream")["stream_gbit_per_s"] > 0


def test_cold_buffers_on_a_ring_pair(start):
    output = start(End().command("tern-perf", "rate", "--api", "put", "--size", "1001", "--cold",
                                 "--serve-link", "ring", "--seconds", "0.02", "--json")).finish()
    result = json.loads(output)
    assert result["link"].startswith("ethdev:") and result["sent"] == result["delivered"] > 0


@pytest.mark.parametrize("link", ["udp", "memif"])
def test_a_sweep_is_one_client_to_the_server(start, request, link):
    ends = request.getfixturevalue(link)
    server = start(ends[0].command("tern-perf", "serve", "--once", "--port", "0"))
    client = start(ends[1].command("tern-perf", "lat", "--peer", server.address(), "--verify",
                                   "--size", "0..3,100K", "--seconds", "0.02"))
    rows = client.finish().decode().splitlines()[-5:]
    assert [row.split()[0] for row in rows] == ["0", "1", "2", "3", "102400"]
    server.finish()


@pytest.mark.parametrize("api", ["tag", "rpc"])
def test_an_open_loop_load_keeps_its_rate_and_counts_waiting(start, udp, api):
    light = measure(start, udp, "rate", "--api", api, "--load", "1000", "--peers", "2")
    assert light["sent"] < 1000
    assert 0 < light["latency_p50_us"] <= light["latency_p99_us"] <= light["latency_p999_us"]
    # Nearly every message is due at the start, and waits for the window.
    heavy = measure(start, udp, "rate", "--api", api, "--load", "1e9", "--window", "1")
    assert heavy["latency_p999_us"] > 50_000 or heavy["sent"] < 100


def test_progress_is_shown_and_ctrl_c_ends_with_what_there_is(start):
    server = start(End().command("tern-perf", "serve", "--port", "0"))
    screen, terminal = pty.openpty()
    client = start(End().command("tern-perf", "bw", "--peer", server.address(), "--size", "1M,2M",
                                 "--seconds", "1000", "--json"), stderr=terminal)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        text = b""
        while text.count(b" of 1000 s, ") < 3:
            text += shown.read(1000)
        client.popen.send_signal(signal.SIGINT)
        result = json.loads(client.finish(1))
    assert result["interrupted"] and result["sent"] == result["delivered"] > 0
    server.popen.send_signal(signal.SIGINT)
    server.finish()


def test_the_demo_needs_no_privilege(start, scratch):
    scratch.chmod(0o755)
    program = shutil.copy(APPS / "tern-perf", scratch)
    nobody = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
    table = start([program, "demo"], **nobody).finish().decode()
    assert table.count(" inline ") == table.count(" dedicated ") == 4


@pytest.mark.parametrize("args, status, message", [
    ("", 2, "subcommand"),
    ("lat", 2, "--peer"),
    ("lat --peer nowhere", 2, '"nowhere"'),
    ("bw --peer 127.0.0.1 --size 1X", 2, '"1X" is not a size'),
    ("bw --peer 127.0.0.1 --size 2K..1K", 2, "must rise"),
    ("bw --peer 127.0.0.1 --window 0", 2, "--window"),
    ("bw --peer 127.0.0.1 --seconds nan", 2, "--seconds"),
    ("lat --peer 127.0.0.1 --api atomic --size 3", 2, "4 or 8"),
    ("bw --peer 127.0.0.1 --cold --verify", 2, "excludes"),
    ("rate --peer 127.0.0.1 --peers 2 --nat", 2, "one ethdev link"),
    ("rate --serve-link ring --port 50 --peers 100 --nat", 2, "at least --peers"),
    ("rate --serve-link ring --peers 100 --nat --set max_operations=64", 2, "max_operations"),
    ("serve --key-file=", 2, "--key-file"),
    ("serve --mode fast", 2, "--mode"),
    ("serve --port 70000", 2, "--port"),
    ("serve --faults loss=2", 2, "loss must be"),
    ("serve --set peer_timeout", 2, "peer_timeout must be"),
    ("serve --link ethdev:0,ip=192.0.2.1/24", 2, "the EAL found none"),
    ("-l 0 --no-huge serve", 2, "end with `--`"),
    (" ".join(EAL) + " --vdev net_ring0 -- serve --link ethdev:5,ip=192.0.2.1/24", 2,
     "0 (net_ring0)"),
    (" ".join(EAL) + " --lcores 0@999 -- serve", 1, f"as in -l {CPUS}"),
    ("--file-prefix x serve", 2, "end with `--`, as in"),
    ("--no-huge --no-pci --no-shconf -m 8 --vdev net_ring0 -- serve "
     "--link ethdev:0,ip=192.0.2.1/24", 1, "more memory"),
])
def test_a_bad_argument_is_named(start, args, status, message):
    process = start([APPS / "tern-perf", *args.split()])
    process.finish(status)
    assert message in process.stderr


def test_help_starts_nothing(start):
    for tool in ("tern-perf", "tern-cat", "tern-diag"):
        process = start([APPS / tool, "--bad-eal-argument", "--", "--help"])
        assert b"Usage" in process.finish()
        assert process.stderr == ""
