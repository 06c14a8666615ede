"""The headline comparisons of scripts/bench, and what each is meant to reach."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from bench_grid import CROWD, MIB, WORKERS
from bench_runs import Run


@dataclass(frozen=True)
class Quantity:
    run: Run
    field: str = "figure"
    scale: float = 1


@dataclass(frozen=True)
class Goal:
    text: str
    is_met: Callable[[float, float], bool]


@dataclass(frozen=True)
class Comparison:
    case: str
    unit: str
    ours: Quantity
    beside: str
    theirs: Quantity
    goal: Goal


def at_least(ratio: float) -> Goal:
    return Goal(f"≥ {ratio:g}", lambda ours, theirs: ours >= ratio * theirs)


def at_most(ratio: float, plus_us: float = 0) -> Goal:
    return Goal(f"≤ {ratio:g}" + (f", + {plus_us:g} µs" if plus_us else ""),
                lambda ours, theirs: ours <= ratio * theirs + plus_us)


def unit_of(run: Run) -> str:
    return "µs" if run.test == "lat" else "M/s" if run.sizes[0] < MIB else "Gb/s"


def figure_of(run: Run) -> Quantity:
    is_bulk_rate = run.test == "rate" and unit_of(run) == "Gb/s"
    return Quantity(run, scale=run.sizes[0] * 8 / 1000 if is_bulk_rate else 1)


def to_bare(case: str, run: Run, goal: Goal) -> Comparison:
    return Comparison(case, unit_of(run), Quantity(run), "bare link", Quantity(run, "bare"), goal)


def to_run(case: str, run: Run, beside: str, other: Run, goal: Goal) -> Comparison:
    return Comparison(case, unit_of(run), figure_of(run), beside, figure_of(other), goal)


LAT, RATE, BW = Run("lat"), Run("rate"), Run("bw", (MIB,))
CALL = Run("lat", api="rpc")
LOSS = "--faults loss=0.01"
SECRET = "--key-file {key}"
BESIDE = replace(LAT, options="--beside-stream", seconds=0.3)
UDP = {"32 B half round trip": replace(LAT, link="kernel UDP"),
       "32 B one way": replace(RATE, link="kernel UDP"),
       "1 MiB": Run("rate", (MIB,), link="kernel UDP")}


def dedicated(name: str, on_rings: bool) -> list[Comparison]:
    lat, rate, bw = (replace(run, dedicated=True, on_rings=on_rings) for run in (LAT, RATE, BW))
    return [
        to_run(f"{name}, 32 B one way", rate, "inline, memif", RATE, at_least(0.5)),
        to_run(f"{name}, 1 MiB", bw, "inline, memif", BW, at_least(0.6)),
        to_run(f"{name}, 1 MiB, 1% loss", replace(bw, shared=LOSS), "lossless", bw, at_least(0.85)),
        replace(to_bare(f"{name}, 32 B half round trip", lat, at_most(3)), beside="bare memif"),
    ]


GOALS = [
    to_bare("32 B half round trip", LAT,
            Goal("≤ 1.19, or + 55 ns", lambda ours, bare: ours <= max(1.19 * bare, bare + 0.055))),
    to_bare("32 B calls", Run("rate", api="rpc"), at_least(0.9)),
    to_bare("32 B one way", RATE, at_least(2)),
    to_run("32 B one way", RATE, "UCX, shared memory",
           replace(RATE, through="UCX, shared memory"), at_least(1)),
    to_bare("1 MiB", BW, at_least(0.9)),
    to_run("1 MiB, 1% loss", replace(BW, shared=LOSS), "lossless", BW, at_least(0.85)),
    Comparison("One 32 B call at a time, 1% loss: mean", "µs",
               Quantity(replace(CALL, shared=LOSS), "half_rtt_mean_us", 2), "lossless",
               Quantity(CALL, "half_rtt_mean_us", 2), at_most(2, 1)),
    Comparison("32 B beside a 1 MiB stream: p99 round trip", "µs",
               Quantity(BESIDE, "half_rtt_p99_us", 2), "idle median", Quantity(LAT, scale=2),
               at_most(20)),
    Comparison("That stream", "Gb/s", Quantity(BESIDE, "stream_gbit_per_s"), "alone", Quantity(BW),
               at_least(0.7)),
    *(to_bare(f"32 B {case}, one in flight each", replace(RATE, options=options, seconds=0.3),
              at_least(0.35))
      for case, options in (("to 1,000 peers", CROWD), ("from 1,000 workers", WORKERS))),
    *(to_bare(f"{link}, 1 MiB", replace(BW, link=link), at_least(0.85))
      for link in ("vhost", "vhost, MTU 9000")),
    to_bare("af_xdp, 32 B half round trip", replace(LAT, link="af_xdp"), at_most(1.1)),
    *(to_run(f"Kernel UDP, {case}", UDP[case], "UCX, TCP", replace(UDP[case], through="UCX, TCP"),
             at_least(ratio)) for case, ratio in (("32 B one way", 50), ("1 MiB", 2))),
    *dedicated("Dedicated, ring ports", True),
    *dedicated("Dedicated, memif", False),
    *(to_run(f"Encrypted, {case}", replace(run, shared=SECRET), "in the clear", run, goal)
      for case, run, goal in (("32 B half round trip", LAT, at_most(1, 0.15)),
                              ("32 B one way", RATE, at_least(0.7)), ("1 MiB", BW, at_least(0.6)))),
]

# Tern's provider beside libfabric's own, and its C++ API beside UCX's.
PEERS = [
    to_run(f"{case}, {through}", replace(run, through=through), peer, replace(run, through=peer),
           at_most(1) if run.test == "lat" else at_least(1))
    for case, run in UDP.items()
    for through, peer in (("libfabric", "rxd"), ("libfabric", "TCP"), ("C++", "UCX, TCP"))
] + [
    to_run(f"{case}, memif", run, "UCX, shared memory", replace(run, through="UCX, shared memory"),
           at_most(1) if run.test == "lat" else at_least(1))
    for case, run in (("32 B half round trip", LAT), ("1 MiB", Run("rate", (MIB,))))
]
