"""Debian's libfabric and MPI programs, over the provider."""

import re
import shutil
import time
from pathlib import Path

import pytest
from conftest import BUILD, EAL, FULL, PATIENCE, run

PROVIDER = BUILD / "src/fabric"
MPIRUN = ("mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml cm --mca mtl ofi "
          "--mca btl self --mca osc pt2pt").split()
LOSSES = pytest.mark.parametrize("loss", [0, 0.01])
# The problem's size, the block's, and a grid of 2 x 2; then HPL's usual choices.
HPCC = ("\n\n" + "\n".join("out 8 1 500 1 50 0 1 2 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 "
                           "- 0 1 0 1".split()) + "\n")


@pytest.fixture(autouse=True)
def provider(monkeypatch, scratch):
    if "san_" in run("nm", "--dynamic", PROVIDER / "libtern-fi.so"):
        pytest.skip("these programs cannot load a provider that has sanitizers")
    for name, value in {"FI_PROVIDER": "tern", "FI_PROVIDER_PATH": PROVIDER, "TMPDIR": scratch,
                        "RUNTIME_DIRECTORY": scratch, "TERN_LOG_LEVEL": "info"}.items():
        monkeypatch.setenv(name, str(value))


def expect_traffic(log, workers, messages, loss):
    """By Tern's own counters, which each worker logs as it closes."""
    totals = re.findall(r"closed: (\d+) messages sent, (\d+) received; \d+ frames sent, (\d+)", log)
    sent, received, resent = (sum(map(int, column)) for column in zip(*totals))
    assert len(totals) == workers and sent == received > messages
    assert resent > 0 or not loss
    assert "tern: " not in log


def test_fi_info_chooses_an_interface_that_peers_can_reach(start, veth):
    def info(*variables):
        return run(*veth[0].inside, "env", *variables, "fi_info", "--verbose")

    assert "fi_sockaddr_in://127.0.0.1:0" in info()
    veth[0].kernel("192.0.2.1/24")
    while "state UP" not in veth[0].run("ip link show wire"):
        time.sleep(0.05)
    assert "fi_sockaddr_in://192.0.2.1:0" in info() and "FI_EP_RDM" in info()
    assert "//192.0.2.13:0" in info("FI_TERN_LINK=ethdev:0,ip=192.0.2.1{rank}/24",
                                    "SLURM_LOCALID=3")
    refused = start([*veth[0].inside, "env", "FI_TERN_LINK=udp:nowhere", "fi_info"])
    refused.finish(61)
    assert "nowhere" in refused.stderr


@LOSSES
@pytest.mark.parametrize("mode", ["msg", "tagged"])
def test_fi_pingpong_checks_its_data(start, veth, monkeypatch, mode, loss):
    monkeypatch.setenv("TERN_FAULTS", f"loss={loss}")
    for number, host in enumerate(veth, 1):
        host.kernel(f"192.0.2.{number}/24")
    command = ["fi_pingpong", "-e", "rdm", "-m", mode, "-c", "-I", "2", "-S", "all"]
    server = start([*veth[0].inside, *command])
    deadline = time.monotonic() + PATIENCE
    while not veth[0].run("ss -Htl"):
        assert time.monotonic() < deadline and server.popen.poll() is None, server.stderr
        time.sleep(0.02)
    client = start([*veth[1].inside, *command, "192.0.2.1"])
    assert re.search(rb"^4m +2 +=2 ", client.finish(), re.M)
    server.finish()
    expect_traffic(server.stderr + client.stderr, 2, 100, loss)


def netpipe(scratch):
    return ["NPopenmpi", "-i", "-u", "2100000", "-n", "3", "-o", scratch / "np.out"]


def expect_integrity(job, loss):
    text = job.finish().decode() + job.stderr
    assert re.search(r" 1572865 bytes .*Integrity check passed", text) and "failed" not in text
    expect_traffic(text, 2, 200, loss)


@LOSSES
def test_netpipe_checks_integrity(start, new_host, scratch, monkeypatch, loss):
    monkeypatch.setenv("TERN_FAULTS", f"loss={loss}")
    expect_integrity(start([*new_host().inside, *MPIRUN, "-n", "2", *netpipe(scratch)]), loss)


@pytest.mark.parametrize("driver", ["af_packet", "af_xdp"])
def test_netpipe_runs_between_two_dpdk_ports(start, veth, scratch, monkeypatch, driver):
    veth[0].join("launch", veth[1])
    for number, host in enumerate(veth, 1):
        host.kernel(f"198.51.100.{number}/24", "launch")
    for name, value in {
            "FI_TERN_LINK": "ethdev:0,ip=192.0.2.1/24 | ethdev:0,ip=192.0.2.2/24",
            "FI_TERN_EAL_ARGS": " ".join([*EAL, "--file-prefix=rank{rank}",
                                          f"--vdev=net_{driver}0,iface=wire"]),
            "PMIX_MCA_ptl_tcp_remote_connections": "1",
            "PMIX_MCA_ptl_tcp_if_include": "launch"}.items():
        monkeypatch.setenv(name, value)
    job = start([*veth[0].inside, *MPIRUN, "-n", "1", *netpipe(scratch), ":", "-n", "1",
                 *veth[1].inside, *netpipe(scratch)])
    expect_integrity(job, 0)
    assert job.stderr.count('opened "ethdev:0') == 2
    assert "xdp" not in veth[0].run("ip link show wire")


@LOSSES
def test_hpc_challenge_passes_on_four_ranks(start, new_host, scratch, monkeypatch, loss):
    monkeypatch.setenv("TERN_FAULTS", f"loss={loss}")
    (scratch / "hpccinf.txt").write_text(HPCC)
    job = start([*new_host().inside, *MPIRUN, "-n", "4", "hpcc"], cwd=scratch)
    job.finish()
    results = (scratch / "hpccoutf.txt").read_text()
    for line in ("Success=1", "CommWorldProcs=4", "HPL_N=500", "MPIRandomAccess_Errors=0"):
        assert f"\n{line}\n" in results
    assert "FAILED" not in results
    expect_traffic(job.stderr, 4, 10_000, loss)


def test_a_rank_that_computes_stays_alive_and_its_messages_arrive(start, new_host, monkeypatch):
    monkeypatch.setenv("TERN_FAULTS", "loss=0.3")
    monkeypatch.setenv("TERN_PEER_TIMEOUT", "10s" if FULL else "3s")
    job = start([*new_host().inside, *MPIRUN, "-n", "2", "/usr/bin/python3",
                 Path(__file__).with_name("ranks.py"), "60" if FULL else "4"])
    job.finish()
    expect_traffic(job.stderr, 2, 40, 0.3)


def test_sixteen_unprivileged_ranks_take_under_100_mib_each(start, new_host, scratch):
    shutil.copy(Path(__file__).with_name("ranks.py"), scratch)
    for library in (PROVIDER / "libtern-fi.so", PROVIDER.parent / "libtern.so.0"):
        shutil.copy(library, scratch)
    scratch.chmod(0o777)
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env",
              *(f"{name}={scratch}" for name in ("HOME", "FI_PROVIDER_PATH", "LD_LIBRARY_PATH"))]
    job = start([*new_host().inside, *nobody, *MPIRUN, "-n", "16", "/usr/bin/python3", "ranks.py"],
                cwd=scratch)
    assert 0 < int(job.finish()) < 100 * 1024
    expect_traffic(job.stderr, 16, 16 * 15, 0)
