"""Runs one test of Tern or of a peer, with the bare link before and after it."""

import json
import os
import socket
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from bench_links import BARE_PAIR, CLIENT, CPUS, IN_KERNEL, SERVER, TERN_PAIR, Link, open_link

BUILD = Path(__file__).resolve().parents[1] / "build"
PROGRAMS = {"C++": "apps/tern-perf", "C": "apps/tern-perf-c", "libfabric": "apps/tern-perf-fabric"}
PROVIDERS = {"libfabric": "tern", "rxd": "udp;ofi_rxd", "TCP": "net"}
UCX_TRANSPORTS = {"UCX, TCP": "tcp", "UCX, shared memory": "posix,cma"}
UCX_PORT = 13337
# Two CPUs that share a cache cross a link in memory in less than this many microseconds.
NEAR_US = 0.5
# A figure counts only if the bare link before and after it agrees this well.
AGREEMENT = 1.15
TRIES = 4
PATIENCE = 120


@dataclass(frozen=True)
class Run:
    test: str
    sizes: tuple[int, ...] = (32,)
    api: str = "tag"
    link: str = "memif"
    through: str = "C++"
    dedicated: bool = False
    # A ring port pair, for one process; `link` is then only the baseline's.
    on_rings: bool = False
    # tern-perf's, for the client alone and for both ends.
    options: str = ""
    shared: str = ""
    seconds: float = 0.1

    def arguments(self, link: Link) -> list[str]:
        # A kernel's socket has no NAT, so there each peer is a worker.
        nat = "" if link.name == "kernel UDP" else "--nat"
        return [self.test, "--api", self.api, "--size", ",".join(map(str, self.sizes)),
                "--seconds", str(self.seconds), *self.options.format(nat=nat).split()]


# By size and by the CPUs' state: "figure", "bare", and the other numbers of tern-perf's JSON.
Figures = dict[tuple[int, str], dict[str, float]]


@contextmanager
def serving(command: list[str], **how: Any) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, text=True, stdout=subprocess.DEVNULL, **how) as server:
        try:
            yield server
            server.wait(timeout=PATIENCE)
        finally:
            server.kill()


def lines_of(command: list[str], stdin: int | None = None) -> list[str]:
    return subprocess.run(command, check=True, timeout=PATIENCE, capture_output=True, text=True,
                          stdin=stdin).stdout.splitlines()


def shared_options(run: Run, link: Link) -> list[str]:
    Path(link.folder, "key").write_bytes(os.urandom(32))
    return run.shared.format(key=f"{link.folder}/key").split()


def state_of(run: Run, bare: dict[str, float]) -> str:
    """The kernel's work hides it."""
    return "" if run.link in IN_KERNEL else "near" if bare["half_rtt_us"] < NEAR_US else "far"


def agree(before: float, after: float) -> bool:
    return max(before, after) <= min(before, after) * AGREEMENT


def medians(pairs: list[tuple[float, float]]) -> tuple[float, float]:
    return median(first for first, _ in pairs), median(second for _, second in pairs)


def run_inline(run: Run) -> Figures:
    """Two processes, which alternate between Tern and the bare link."""
    with open_link(run.link) as link:
        shared = shared_options(run, link)

        def command(side: int, *arguments: str) -> list[str]:
            devices = [link.device(side, pair) for pair in (TERN_PAIR, BARE_PAIR)]
            return [*link.on(side), str(BUILD / PROGRAMS[run.through]),
                    *link.eal(f"0@{CPUS[side]}", devices), "--", *arguments, *shared,
                    "--link", link.tern(side), *link.bare(side)]

        with serving(command(SERVER, "serve", "--once"), stderr=subprocess.PIPE) as server:
            assert server.stderr
            next((line for line in server.stderr if "listening" in line), None)
            lines = lines_of(command(CLIENT, *run.arguments(link), "--json",
                                     "--peer", link.ip(SERVER)))
    figures: Figures = {}
    for result in map(json.loads, lines[-len(run.sizes):]):
        rounds = defaultdict(list)
        for figure, before, after in zip(result["rounds"], result["bare"], result["bare"][1:]):
            state = state_of(run, before)
            if state == state_of(run, after) and agree(before["figure"], after["figure"]):
                rounds[state].append((figure, (before["figure"] + after["figure"]) / 2))
        is_steady = len({state_of(run, bare) for bare in result["bare"]}) == 1
        for state, pairs in rounds.items():
            ours, bare = medians(pairs)
            figures[result["size"], state] = {**(result if is_steady else {}),
                                              "figure": ours, "bare": bare}
    return figures


def run_dedicated(run: Run) -> list[float]:
    """One process: an app lcore for both applications, and an engine lcore for both ends."""
    with open_link(run.link) as link:
        devices = [link.device(side, TERN_PAIR) for side in (SERVER, CLIENT) if not run.on_rings]
        ends = ["ring"] if run.on_rings else [link.tern(SERVER), "--link", link.tern(CLIENT)]
        lines = lines_of([str(BUILD / PROGRAMS[run.through]),
                          *link.eal(f"0@{CPUS[0]},1@{CPUS[1]}", devices), "--",
                          *run.arguments(link), *shared_options(run, link), "--mode", "dedicated",
                          "--json", "--serve-link", *ends])
    field = {"lat": "half_rtt_p50_us", "rate": "mmsg_per_s", "bw": "gbit_per_s"}[run.test]
    return [json.loads(line)[field] for line in lines[-len(run.sizes):]]


def run_fabric(run: Run) -> list[float]:
    def command(link: Link, side: int, *arguments: str) -> list[str]:
        eal = link.eal(f"0@{CPUS[side]}", [link.device(side, TERN_PAIR)])
        return [*link.on(side), "env", f"FI_PROVIDER_PATH={BUILD}/src/fabric", "FI_UDP_IFACE=wire0",
                "FI_NET_IFACE=wire0", f"FI_TERN_LINK={link.tern(side)}",
                f"FI_TERN_EAL_ARGS={' '.join(eal)}", str(BUILD / PROGRAMS["libfabric"]),
                "--provider", PROVIDERS[run.through], *arguments, *run.arguments(link)]

    ends = socket.socketpair()
    with (open_link(run.link) as link, ends[SERVER], ends[CLIENT],
          serving(command(link, SERVER, "--serve"), stdin=ends[SERVER])):
        ends[SERVER].close()
        return [float(line) for line in lines_of(command(link, CLIENT), ends[CLIENT].fileno())]


def run_ucx(run: Run) -> list[float]:
    def one_size(size: int) -> float:
        over_tcp = run.link in IN_KERNEL
        with open_link(run.link, in_namespaces=True) as link:
            program = ["env", f"UCX_TLS={UCX_TRANSPORTS[run.through]}", "UCX_NET_DEVICES=wire0",
                       "ucx_perftest"]
            rounds = min(20_000 if over_tcp else 400_000, (400 << 20) // max(size, 1))
            with serving([*link.on(SERVER), *program]) as server:
                listening = ["ss", "-N", link.hosts[SERVER], "-Htl", f"sport = {UCX_PORT}"]
                while server.poll() is None and not lines_of(listening):
                    time.sleep(0.02)
                columns = lines_of([
                    *link.on(CLIENT), *program, "198.18.0.1", "-f", "-v", "-s", str(size),
                    "-t", "tag_lat" if run.test == "lat" else "tag_bw",
                    "-n", str(rounds), "-w", str(rounds // 10)])[-1].split(",")
        return float(columns[1]) if run.test == "lat" else float(columns[-1]) / 1e6

    return [one_size(size) for size in run.sizes]


def between_baselines(run: Run, time_it: Callable[[Run], list[float]]) -> Figures:
    """For a program that cannot time the bare link itself."""
    baseline = replace(run, through="C++", dedicated=False, api="tag", shared="", seconds=0.04)
    before = run_inline(baseline)
    figures = dict(zip(run.sizes, time_it(run)))
    after = run_inline(baseline)
    return {key: {"figure": figures[key[0]], "bare": (before[key]["bare"] + after[key]["bare"]) / 2}
            for key in before.keys() & after.keys()
            if agree(before[key]["bare"], after[key]["bare"])}


def measure_once(run: Run) -> Figures:
    if run.through in UCX_TRANSPORTS:
        return between_baselines(run, run_ucx)
    if run.through in PROVIDERS:
        return between_baselines(run, run_fabric)
    return between_baselines(run, run_dedicated) if run.dedicated else run_inline(run)


def measure(run: Run) -> Figures:
    """Empty if the machine was too unsteady every time."""
    return next(filter(None, (measure_once(run) for _ in range(TRIES))), {})
