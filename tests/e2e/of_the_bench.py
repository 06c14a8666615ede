"""For scripts/test-bench, which builds these programs."""

import socket
import subprocess
from pathlib import Path

import pytest
from conftest import APPS, CPUS, EAL, End


def run_through_libfabric(start, ends, *options):
    def command(end, *role):
        eal = [*EAL, f"--lcores=0@({CPUS})", *(f"--vdev={vdev}" for vdev in end.vdevs)]
        return ["env", f"FI_PROVIDER_PATH={APPS.parent}/src/fabric", f"FI_TERN_LINK={end.link}",
                f"FI_TERN_EAL_ARGS={' '.join(eal)}", APPS / "tern-perf-fabric", "--provider",
                "tern", *role, *options, "--size", "4,8", "--seconds", "0.02"]

    one, other = socket.socketpair()
    with one, other:
        server = start(command(ends[0], "--serve"), stdin=one)
        figures = start(command(ends[1]), stdin=other).finish().split()
    server.finish()
    assert [float(figure) > 0 for figure in figures] == [True, True]


@pytest.mark.parametrize("api", ["tag", "am", "rpc", "stream", "put", "get", "atomic"])
def test_each_service_runs_through_c(start, api):
    server = start(End().command("tern-perf-c", "serve", "--once", "--port", "0"))
    sizes = "8" if api == "atomic" else "8,100K"
    start(End().command("tern-perf-c", "rate", "--api", api, "--peer", server.address(), "--verify",
                        "--size", sizes, "--seconds", "0.02")).finish()
    server.finish()


@pytest.mark.parametrize("test, api", [("lat", "tag"), ("rate", "tag"), ("rate", "put"),
                                       ("lat", "get"), ("rate", "atomic")])
def test_each_service_runs_through_libfabric(start, test, api):
    run_through_libfabric(start, (End(), End()), test, "--api", api)


def test_many_peers_through_libfabric(start, memif):
    run_through_libfabric(start, memif, "rate", "--peers", "50", "--window", "1", "--nat")


def test_a_count_that_has_grown_fails(scratch):
    page = scratch / "page.md"
    page.write_text("| `rate` | 100 |\n")
    script = Path(__file__).resolve().parents[2] / "scripts/count-instructions"
    result = subprocess.run([script, "--page", page], capture_output=True, text=True, timeout=600)
    assert (result.returncode, "too many" in result.stdout) == (1, True)
