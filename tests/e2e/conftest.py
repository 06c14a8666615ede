"""Real processes, on loopback, on memif, and in network namespaces made here."""

import filecmp
import json
import os
import random
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("TERN_TEST_BUILD", Path(__file__).parents[2] / "build"))
APPS = BUILD / "apps"
DISSECTOR = Path(__file__).parents[2] / "wireshark/tern.lua"
FULL = "TERN_TEST_FULL" in os.environ
FAULTS = "loss=0.05,dup=0.02,reorder=0.05,corrupt=0.01,seed="
PATIENCE = 120
CPUS = ",".join(map(str, os.sched_getaffinity(0)))
EAL = ["--no-huge", "--no-pci", "--no-shconf", "-m", "256", "--log-level=*:error"]


@dataclass
class End:
    """How to start a tool at one end of a link."""

    link: str = "udp:127.0.0.1"
    vdevs: list = field(default_factory=list)
    prefix: list = field(default_factory=list)
    eal: list = field(default_factory=list)
    conf: list = field(default_factory=list)

    def command(self, tool, *args):
        eal = []
        if self.vdevs or self.eal:
            lcores = "(0,1)" if "dedicated" in args else "0"
            eal = [*(self.eal or EAL), f"--lcores={lcores}@({CPUS})",
                   *(f"--vdev={vdev}" for vdev in self.vdevs), "--"]
        rails = [word for rail in self.link.split(";") if rail for word in ("--link", rail)]
        return [*self.prefix, str(APPS / tool), *eal, *args, *rails, *self.conf]


def profile(name, link="", **fields):
    return End(link, conf=["--conf", Path(__file__).parents[2] / f"conf/{name}.toml"], **fields)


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
        return self.said(r"^listening on (\S+)$")[1]

    def said(self, pattern):
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(pattern, self.stderr, re.M)):
            assert self.popen.poll() is None and time.monotonic() < deadline, self.stderr
            time.sleep(0.01)
        return found

    def finish(self, status=0):
        """Waits for it to exit with this status, and returns its stdout."""
        stdout, _ = self.popen.communicate(timeout=PATIENCE)
        assert self.popen.returncode == status, self.stderr
        assert "Sanitizer" not in self.stderr and "runtime error" not in self.stderr
        return stdout


def listen(start, end=End(), *args, **streams):
    return start(end.command("tern-cat", "--listen", "--port", "0", *args), **streams)


def send(start, listener, end=End(), *args, **streams):
    return start(end.command("tern-cat", "--peer", listener.address(), *args), **streams)


def copy(start, ends, source, listener_args=(), sender_args=()):
    target = source.with_name("output")
    with source.open("rb") as stdin, target.open("wb") as stdout:
        listener = listen(start, ends[0], *listener_args, stdout=stdout)
        send(start, listener, ends[1], *sender_args, stdin=stdin).finish()
        assert filecmp.cmp(source, target, shallow=False)
        listener.finish()


def measure(start, ends, *args, server_args=(), meanwhile=lambda: None):
    """Runs tern-perf with every byte checked, and returns the client's report."""
    server = start(ends[0].command("tern-perf", "serve", "--once", *server_args))
    client = start(ends[1].command("tern-perf", *args, "--peer", server.address(), "--verify",
                                   "--json"))
    meanwhile()
    report = json.loads(client.finish().splitlines()[-1])
    server.finish()
    assert report["corrupt"] == 0 and report["sent"] == report["delivered"] > 0
    return report


def diag(start, end, script, status=0):
    """Gives tern-diag these commands on its stdin, and returns its stdout."""
    with tempfile.TemporaryFile() as commands:
        os.pwrite(commands.fileno(), script.encode(), 0)
        return start(end.command("tern-diag"), stdin=commands).finish(status).decode()


def rows_of(text):
    """tshark's fields, without its remark on a random port that traceroute also uses."""
    text = re.sub(r",?Possible traceroute: hop #\d+, attempt #\d+", "", text)
    return [line.split("\t") for line in text.splitlines()]


def captured(file, *fields):
    """These fields of each packet of a capture, in which tshark must find nothing wrong."""
    text = run("tshark", "-n", "-r", file, "-X", f"lua_script:{DISSECTOR}", "-o",
               "udp.try_heuristic_first:TRUE", "-o", "ip.check_checksum:TRUE", "-T", "fields",
               "-e_ws.malformed", "-e_ws.lua.error", "-eip.checksum_bad.expert",
               "-eudp.checksum.zero", *(f"-e{name}" for name in fields))
    rows = rows_of(text)
    assert not any(any(row[:4]) for row in rows)
    return [row[4:] for row in rows]


@dataclass
class Pair:
    """Two links that one process can open, for the C++ suites."""

    links: list
    eal: list
    prefix: list = field(default_factory=list)
    attaches: str = ""
    late_device: str = ""

    def run(self, suite, cases="*", faults=""):
        settings = {"LINKS": " ".join(self.links), "EAL": " ".join(self.eal), "FAULTS": faults,
                    "ATTACHES": self.attaches, "LATE_DEVICE": self.late_device}
        result = subprocess.run(
            [*self.prefix, BUILD / f"tests/{suite}-tests", f"--gtest_filter={cases}"],
            env=os.environ | {f"TERN_TEST_{key}": value for key, value in settings.items()},
            timeout=3000 if FULL else 300, text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        print(result.stdout)
        assert result.returncode == 0 and re.search(r"PASSED +\] [1-9]", result.stdout)

    def run_suites(self):
        """The link suite, and with loss a sample of the API suites, or all of them."""
        self.run("links", "*given*" if FULL else "*given*-*dedicated")
        if FULL:
            for suite in ("api", "threads", "memory"):
                self.run(suite, "*given*", "loss=0.01")
        else:
            self.run("api", "Handlers.*given_inline:Streams.*given_dedicated", "loss=0.01")


def eventually(find):
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def run(*command):
    return subprocess.run(command, check=True, timeout=PATIENCE, stdout=subprocess.PIPE,
                          text=True).stdout


class Host:
    """A network namespace."""

    def __init__(self, name):
        self.name = name
        self.inside = ["ip", "netns", "exec", name]

    def run(self, command):
        return run(*self.inside, *command.split())

    def join(self, device, other, other_device=None, mtu=1500):
        """Makes a veth pair, with its default offloads."""
        other_device = other_device or device
        self.run(f"ip link add {device} mtu {mtu} up type veth peer name {other_device} mtu {mtu} "
                 f"netns {other.name}")
        other.run(f"ip link set {other_device} up")

    def kernel(self, address, device="wire", options=""):
        self.run(f"ip address add {address} dev {device}" + " nodad" * (":" in address))
        return End(f"udp:{address.split('/')[0]}{options}", prefix=self.inside)

    def dpdk(self, address, driver="af_packet", options=""):
        return End(f"ethdev:0,ip={address}{options}", [f"net_{driver}0,iface=wire"], self.inside)


class Capture:
    """What crosses a device, as tshark sees it with every checksum checked."""

    def __init__(self, start, prefix, device, folder):
        self.file = folder / "capture.pcapng"
        with self.file.open("wb") as stdout:
            self.process = start([*prefix, "dumpcap", "-q", "-i", device, "-w", "-"], stdout=stdout)
        self.process.said("^File: ")

    def frames(self, *fields):
        """Ends the capture. Returns these fields of each frame, with what tshark objects to."""
        time.sleep(0.5)
        self.process.popen.terminate()
        self.process.finish()
        names = [*fields, "_ws.expert.message", "_ws.malformed"]
        # Random ports would otherwise be taken for other protocols.
        text = run("tshark", "-n", "-r", self.file, "-o", "ip.check_checksum:TRUE", "-o",
                   "udp.check_checksum:TRUE", "-d", "udp.port==1-65535,data", "-T", "fields",
                   *(f"-e{name}" for name in names))
        rows = rows_of(text)
        return [dict(zip(fields, row)) | {"wrong": "".join(row[len(fields):])} for row in rows]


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


@pytest.fixture
def new_host():
    if os.geteuid() != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("network namespaces need root")
    hosts = []

    def add():
        host = Host(f"tern-test-{os.getpid()}-{len(hosts)}")
        run("ip", "netns", "add", host.name)
        hosts.append(host)
        host.run("ip link set lo up")
        return host

    yield add
    for host in hosts:
        subprocess.run(["ip", "netns", "delete", host.name])


@pytest.fixture
def veth(new_host):
    """Two hosts, joined by a device called `wire`."""
    hosts = new_host(), new_host()
    hosts[0].join("wire", hosts[1])
    return hosts


@pytest.fixture
def af_packet(veth):
    return veth[0].dpdk("192.0.2.1/24"), veth[1].dpdk("192.0.2.2/24")


@pytest.fixture
def kernel_to_dpdk(veth):
    return veth[0].dpdk("192.0.2.1/24"), veth[1].kernel("192.0.2.2/24")


@pytest.fixture
def dpdk_to_kernel(veth):
    return veth[0].kernel("192.0.2.1/24"), veth[1].dpdk("192.0.2.2/24")


@pytest.fixture(params=["udp", "memif", "af_packet", "kernel_to_dpdk", "dpdk_to_kernel"])
def ends(request):
    """The listening end and the other, on each kind of link."""
    return request.getfixturevalue(request.param)
