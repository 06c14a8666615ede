"""A short, seeded run of each fuzz target. scripts/fuzz makes long ones."""

import re

import pytest
from conftest import BUILD

PROGRAM = BUILD / "tests/tern-fuzz"


@pytest.mark.skipif(not PROGRAM.exists(), reason="scripts/sanitize builds the fuzz targets")
@pytest.mark.parametrize("target, runs",
                         [("packets", 20000), ("frames", 300), ("records", 300), ("programs", 150)])
def test_a_short_run_finds_nothing(start, scratch, target, runs):
    fuzzer = start([PROGRAM, f"--target={target}", f"--write-seeds={scratch}", "-seed=1",
                    f"-runs={runs}", f"-artifact_prefix={scratch}/", scratch])
    fuzzer.finish()
    assert int(re.search(r"^Done (\d+) runs", fuzzer.stderr, re.M)[1]) >= runs
