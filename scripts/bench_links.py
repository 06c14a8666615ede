"""The links that scripts/bench runs on, as command lines."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import product

from bench_network import add_tap, joined_hosts

CPUS = sorted(os.sched_getaffinity(0))
IN_MEMORY = ["memif", "vhost", "vhost, MTU 9000"]
# These are veth pairs between two network namespaces, and so need root.
IN_KERNEL = ["af_xdp", "af_packet", "tap", "kernel UDP"]
SERVER, CLIENT = 0, 1
TERN_PAIR, BARE_PAIR = 0, 1
WIRES = ["wire0", "wire1"]


@dataclass(frozen=True)
class Link:
    """Two pairs of devices between a server and a client: Tern's, and the bare link."""

    name: str
    folder: str
    hosts: list[str]

    @property
    def mtu(self) -> int:
        return 9000 if self.name.endswith("9000") else 1500

    def ip(self, side: int, pair: int = TERN_PAIR) -> str:
        # The kernel must not answer for an address that a DPDK port has.
        network = f"198.18.{pair}" if self.name == "kernel UDP" else "192.0.2"
        return f"{network}.{side + 1}"

    def device(self, side: int, pair: int) -> str:
        """As --vdev takes it."""
        number, socket = 2 * pair + side, f"{self.folder}/{pair}"
        if self.name == "memif":
            return f"net_memif{number},role={['server', 'client'][side]},socket={socket}"
        if self.name in IN_KERNEL:
            return f"net_{self.name}{number},iface={'tap' * (self.name == 'tap')}{WIRES[pair]}"
        return [f"net_vhost{number},iface={socket}", f"net_virtio_user{number},path={socket}"][side]

    def eal(self, lcores: str, devices: list[str]) -> list[str]:
        return ["--no-huge", "--no-pci", "--no-shconf", "-m", "768", "--log-level=*:error",
                f"--lcores={lcores}",
                *(f"--vdev={each}" for each in devices if self.name != "kernel UDP")]

    def port(self, side: int, pair: int = TERN_PAIR) -> str:
        return self.device(side, pair).split(",")[0]

    def tern(self, side: int) -> str:
        """As --link takes it."""
        if self.name == "kernel UDP":
            return f"udp:{self.ip(side)}"
        return f"ethdev:{self.port(side)},ip={self.ip(side)}/24,mtu={self.mtu}"

    def bare(self, side: int) -> list[str]:
        name = (f"udp:{self.ip(SERVER, BARE_PAIR)}:8377" if self.name == "kernel UDP"
                else self.port(side, BARE_PAIR))
        return ["--bare", name, "--bare-mtu", str(self.mtu)]

    def on(self, side: int) -> list[str]:
        """What runs a command on that side's host and CPU."""
        inside = ["ip", "netns", "exec", self.hosts[side]] if self.hosts else []
        return [*inside, "taskset", "-c", str(CPUS[side])]


@contextmanager
def open_link(name: str, in_namespaces: bool = False) -> Iterator[Link]:
    with ExitStack() as made:
        hosts = (made.enter_context(joined_hosts(WIRES))
                 if in_namespaces or name in IN_KERNEL else [])
        for host, wire in product(hosts, WIRES if name == "tap" else []):
            add_tap(host, f"tap{wire}", wire)
        yield Link(name, made.enter_context(tempfile.TemporaryDirectory()), hosts)
