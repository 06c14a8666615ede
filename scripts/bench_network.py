"""Hosts in network namespaces, for the benchmarks."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

PERF = str(Path(__file__).resolve().parents[1] / "build/apps/tern-perf")


def run(command: str) -> None:
    subprocess.run(command.split(), check=True, stdout=subprocess.DEVNULL)


@contextmanager
def namespaces(count: int) -> Iterator[list[str]]:
    names = [f"tern-bench-{os.getpid()}-{i}" for i in range(count)]
    with ExitStack() as made:
        for name in names:
            run(f"ip netns add {name}")
            made.callback(run, f"ip netns delete {name}")
        yield names


@contextmanager
def joined_hosts(devices: list[str]) -> Iterator[list[str]]:
    """Two hosts, with a veth pair of each name. Host H is 198.18.N.H+1 on the Nth."""
    with namespaces(2) as hosts:
        for number, device in enumerate(devices):
            run(f"ip -n {hosts[0]} link add {device} type veth peer {device} netns {hosts[1]}")
            for side, host in enumerate(hosts):
                run(f"ip -n {host} address add 198.18.{number}.{side + 1}/24 dev {device}")
                run(f"ip -n {host} link set {device} up")
                run(f"ip -n {host} link set lo up")
        while any("DOWN" in subprocess.check_output(["ip", "-n", host, "-brief", "link"], text=True)
                  for host in hosts):
            time.sleep(0.05)
        yield hosts


def add_tap(host: str, tap: str, wire: str) -> None:
    """A bridge would keep the frames for the tap's own address, which DPDK's port shares."""
    run(f"ip -n {host} tuntap add {tap} mode tap multi_queue")
    for source, target in ((tap, wire), (wire, tap)):
        run(f"tc -n {host} qdisc add dev {source} ingress")
        run(f"tc -n {host} filter add dev {source} ingress u32 match u32 0 0 "
            f"action mirred egress redirect dev {target}")


@contextmanager
def shaped_hosts(count: int, shapers: list[str]) -> Iterator[list[str]]:
    """Hosts with a rail for each tbf in `shapers`, which limits what reaches the first host.

    Host H, from 0, is 198.18.RAIL.H+1 on its device railRAIL.
    """
    with namespaces(count + 1) as (*hosts, switch):
        for rail, shaper in enumerate(shapers):
            run(f"ip -n {switch} link add bridge{rail} up type bridge")
            for side, host in enumerate(hosts):
                port = f"port{rail}{side}"
                run(f"ip -n {host} link add rail{rail} up type veth peer {port} netns {switch}")
                run(f"ip -n {switch} link set {port} up master bridge{rail}")
                run(f"ip -n {host} address add 198.18.{rail}.{side + 1}/24 dev rail{rail}")
            run(f"tc -n {switch} qdisc add dev port{rail}0 root tbf {shaper}")
        yield hosts
