import json
import os
import re
import signal
from pathlib import Path

import pytest
from conftest import APPS, eventually


def soak(start, *args, **streams):
    return start([APPS / "tern-soak", *args], **streams)


def state_and_parent(pid):
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
        return state, int(parent)
    except OSError:
        return "gone", 0


def children(process):
    return [int(entry) for entry in os.listdir("/proc")
            if entry.isdigit() and state_and_parent(entry)[1] == process.popen.pid]


def assert_none_left(process):
    """For a process that leads its own group."""
    with pytest.raises(ProcessLookupError):
        os.killpg(process.popen.pid, 0)


def test_every_service_survives_kills_stops_and_frame_faults(start):
    process = soak(start, "--seconds", "8", "--json", start_new_session=True)
    report = json.loads(process.finish())
    assert report["ok"]
    for figure in ("messages", "bytes", "failed_operations", "kills", "short_stops", "long_stops",
                   "frames_lost", "frames_duplicated", "frames_reordered", "frames_corrupted",
                   "retransmits", "connected_events", "down_events", "restarted_events",
                   "resident_bytes_at_start", "resident_bytes_at_end"):
        assert report[figure] > 0, figure
    assert re.search(r"^\d+ s: \d+ messages", process.stderr, re.M)
    assert_none_left(process)


def test_ctrl_c_ends_it_with_the_last_checks_and_a_report(start):
    process = soak(start, "--seconds", "600", "--processes", "2", "--mode", "dedicated",
                   start_new_session=True)
    eventually(lambda: len(children(process)) == 2)
    os.killpg(process.popen.pid, signal.SIGINT)
    assert re.search(rb"^memory: .* at the end$", process.finish(1), re.M)
    assert "interrupted; every check held" in process.stderr
    assert_none_left(process)


def test_its_processes_die_with_it_even_when_stopped(start):
    # The long warm-up has no faults, so the processes stay the same.
    process = soak(start, "--seconds", "600", "--processes", "2")
    eventually(lambda: len(children(process)) == 2)
    pids = children(process)
    eventually(lambda: len(os.listdir(f"/proc/{pids[0]}/task")) > 1)
    os.kill(pids[0], signal.SIGSTOP)
    process.popen.kill()
    eventually(lambda: all(state_and_parent(pid)[0] in ("gone", "Z") for pid in pids))


def test_a_death_that_it_did_not_cause_is_a_failure(start):
    process = soak(start, "--seconds", "600", "--json", start_new_session=True)
    os.kill(eventually(lambda: children(process))[0], signal.SIGKILL)
    assert not json.loads(process.finish(1))["ok"]
    assert re.search(r"process \d: it died: Killed", process.stderr)
    assert_none_left(process)


@pytest.mark.parametrize("args, message", [
    ("--processes 1", "--processes"),
    ("--processes 33", "--processes"),
    ("--seconds 0", "--seconds"),
    ("--seconds nan", "--seconds"),
    ("--seed -1", "--seed"),
    ("--faults loss=2", "loss must be"),
    ("--set peer_timeout", "peer_timeout must be"),
    ("--set max_peers=2", "max_peers must be"),
    ("--link udp:127.0.0.1", "--link"),
])
def test_a_bad_argument_is_named(start, args, message):
    process = soak(start, *args.split())
    assert process.finish(2) == b""
    assert message in process.stderr
