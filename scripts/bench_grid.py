"""The cells of scripts/bench: every size, and every service in every setting."""

from dataclasses import dataclass, replace
from itertools import product

from bench_links import IN_KERNEL, IN_MEMORY
from bench_runs import Run

KIB, MIB = 1 << 10, 1 << 20
SERVICES = ["tag", "am", "rpc", "stream", "put", "get", "atomic"]
IN_LIBFABRIC = ["tag", "put", "get", "atomic"]
# docs/performance.md says what changes after each.
THRESHOLDS = [207, 512, 702, 1396, 1420, 32 * KIB, MIB]
SIZES = tuple(sorted({0, 1, 8, 32, 61, 96, 128, 160, 256, 320, 383, 1001, 2047, 2999, 4096, 8191,
                      16 * KIB, 64 * KIB + 1, 128 * KIB, 256 * KIB + 3, 512 * KIB, 4 * MIB + 7,
                      16 * MIB, 64 * MIB, *THRESHOLDS, *(size + 1 for size in THRESHOLDS)}))
BRIEF = 0.06
COLD = "--cold"
WORKERS = "--peers 1000 --window 1"
CROWD = WORKERS + " {nat}"

CURVES = {f"{name}{', cold' if options else ''}": Run(test, SIZES, options=options, seconds=BRIEF)
          for name, test in (("one way", "rate"), ("round trip", "lat")) for options in ("", COLD)}
# These are checked for falls too, but not drawn.
OTHER_CURVES = {f"one way, {api}": Run("rate", SIZES[1:], api, seconds=BRIEF)
                for api in SERVICES[1:-1]}


@dataclass(frozen=True)
class Setting:
    link: str = "memif"
    through: str = "C++"
    dedicated: bool = False
    options: str = ""

    def __str__(self) -> str:
        traits = [self.link, self.through * (self.through != "C++"), "dedicated" * self.dedicated,
                  "cold" * (COLD in self.options), "1,000 peers" * (CROWD in self.options)]
        return ", ".join(filter(None, traits))

    def is_possible(self) -> bool:
        """One process cannot be in two namespaces, and tern-perf-fabric has one endpoint."""
        if self.through == "libfabric":
            return not self.dedicated and (CROWD not in self.options or self.link != "kernel UDP")
        return not self.dedicated or self.link not in IN_KERNEL

    def runs(self, api: str) -> list[Run]:
        if self.through == "libfabric" and api not in IN_LIBFABRIC:
            return []
        small = Run("lat", (8 if api == "atomic" else 32,), api, self.link, self.through,
                    self.dedicated, options=self.options, seconds=BRIEF)
        larger = () if api == "atomic" else (1001, 64 * KIB + 1, MIB)
        # A crowd has no one round trip, and its mebibytes would take gigabytes.
        if CROWD in self.options:
            return [replace(small, test="rate", sizes=small.sizes + larger[:-1])]
        return [small, replace(small, test="rate", sizes=small.sizes + larger)]


ONE_CHANGE = [Setting(), Setting(through="C"), Setting(through="libfabric"),
              Setting(dedicated=True), Setting(options=COLD), Setting(options=CROWD),
              Setting(through="libfabric", options=CROWD),
              *map(Setting, IN_MEMORY[1:] + IN_KERNEL)]
EVERY_SETTING = [setting for setting in (
    Setting(*traits) for traits in product(IN_MEMORY + IN_KERNEL, ["C++", "C", "libfabric"],
                                           [False, True], ["", COLD, CROWD, f"{COLD} {CROWD}"]))
    if setting.is_possible()]
