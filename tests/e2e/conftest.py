"""Real processes, on loopback, on memif, and in network namespaces made here."""

import os
import random
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest

APPS = Path(os.environ.get("TERN_TEST_APPS", Path(__file__).parents[2] / "build/apps"))
PATIENCE = 120
EAL = ["--no-huge", "--no-pci", "--no-shconf", "-m", "256", "--log-level=*:error"]


@dataclass
class End:
    """How to start a tool at one end of a link."""

    link: str = "udp:127.0.0.1"
    vdevs: list = field(default_factory=list)
    prefix: list = field(default_factory=list)

    def command(self, tool, *args):
        eal = []
        if self.vdevs:
            cpus = ",".join(map(str, os.sched_getaffinity(0)))
            lcores = "(0,1)" if "dedicated" in args else "0"
            eal = [*EAL, f"--lcores={lcores}@({cpus})", *(f"--vdev={v}" for v in self.vdevs), "--"]
        return [*self.prefix, str(APPS / tool), *eal, *args, "--link", self.link]


class Process:
    def __init__(self, command, **streams):
        self.log = tempfile.TemporaryFile()
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": self.log,
                   **streams}
        self.popen = subprocess.Popen(command, **streams)

    @property
    def stderr(self):
        return os.pread(self.log.fileno(), 1 << 20, 0).decode()

    def address(self):
        """Waits until it is listening."""
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(r"^listening on (\S+)$", self.stderr, re.M)):
            assert self.popen.poll() is None and time.monotonic() < deadline, self.stderr
            time.sleep(0.01)
        return found[1]

    def finish(self, status=0):
        """Waits for it to exit with this status, and returns its stdout."""
        stdout, _ = self.popen.communicate(timeout=PATIENCE)
        assert self.popen.returncode == status, self.stderr
        assert "Sanitizer" not in self.stderr and "runtime error" not in self.stderr
        return stdout


@pytest.fixture
def start():
    processes = []

    def start_process(command, **streams):
        processes.append(Process(command, **streams))
        return processes[-1]

    yield start_process
    for process in processes:
        process.popen.kill()
        process.popen.wait()


@pytest.fixture
def scratch():
    with tempfile.TemporaryDirectory(prefix="tern-") as folder:
        yield Path(folder)


@pytest.fixture
def real_file(scratch):
    path = scratch / "input"
    path.write_bytes(random.Random(1).randbytes(20_000_003))
    return path


@pytest.fixture
def udp():
    return End(), End()


@pytest.fixture
def memif(scratch):
    def end(role, host):
        vdevs = [f"net_memif{i},role={role},id={i},socket={scratch}/memif" for i in range(2)]
        return End(f"ethdev:net_memif0,ip=192.0.2.{host}/24", vdevs)

    return end("server", 1), end("client", 2)


class Veth:
    """Two namespaces joined by a veth pair, with its default offloads."""

    def __init__(self):
        self.names = [f"tern-test-{os.getpid()}-{side}" for side in range(2)]

    def inside(self, side):
        return ["ip", "netns", "exec", self.names[side]]

    def run(self, side, *command):
        return subprocess.run([*self.inside(side), *command], check=True, timeout=PATIENCE,
                              capture_output=True, text=True).stdout

    def dpdk(self, side):
        return End(f"ethdev:0,ip=192.0.2.{side + 1}/24", ["net_af_packet0,iface=wire"],
                   self.inside(side))

    def kernel(self, side):
        self.run(side, "ip", "address", "add", f"192.0.2.{side + 1}/24", "dev", "wire")
        return End(f"udp:192.0.2.{side + 1}", prefix=self.inside(side))


@pytest.fixture
def veth():
    if os.geteuid() != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("network namespaces need root")
    pair = Veth()
    try:
        for name in pair.names:
            subprocess.run(["ip", "netns", "add", name], check=True)
        pair.run(0, "ip", "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns",
                 pair.names[1])
        for side in range(2):
            pair.run(side, "ip", "link", "set", "wire", "up")
        yield pair
    finally:
        for name in pair.names:
            subprocess.run(["ip", "netns", "delete", name])


@pytest.fixture
def af_packet(veth):
    return veth.dpdk(0), veth.dpdk(1)


@pytest.fixture
def kernel_to_dpdk(veth):
    return veth.dpdk(0), veth.kernel(1)


@pytest.fixture
def dpdk_to_kernel(veth):
    return veth.kernel(0), veth.dpdk(1)


@pytest.fixture(params=["udp", "memif", "af_packet", "kernel_to_dpdk", "dpdk_to_kernel"])
def ends(request):
    """The listening end and the other, on each kind of link."""
    return request.getfixturevalue(request.param)
