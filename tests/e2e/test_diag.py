"""tern-diag doctor on made-up machines, and the dissector on real traffic."""

import os
import re
from pathlib import Path

import pytest
from conftest import APPS, DISSECTOR, Capture, measure, rows_of, run

NICS = "sys/bus/pci/devices/0000:0"


def doctor(start, root, files, prefix=()):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(content) if isinstance(content, Path) else path.write_text(f"{content}\n")
    before = sorted(root.rglob("*"))
    text = start([*prefix, APPS / "tern-diag", "doctor", "--root", root]).finish().decode()
    assert sorted(root.rglob("*")) == before
    return text


def test_each_problem_has_its_command(start, scratch):
    nodes = "sys/devices/system/node/node"
    text = doctor(start, scratch, {
        "proc/sys/net/core/rmem_max": 212992, "sys/devices/system/cpu/online": "0-63",
        f"{NICS}1:00.0/class": "0x020000", f"{NICS}1:00.0/net/idle0/flags": "0x1002",
        f"{NICS}2:00.0/class": "0x020000", f"{NICS}2:00.0/virtio1/net/busy0/flags": "0x1003",
        f"{NICS}3:00.0/class": "0x020000", f"{NICS}3:00.0/driver": Path("../vfio-pci"),
        f"{NICS}3:00.0/iommu_group": Path("../17"), f"{NICS}3:00.0/numa_node": 1,
        f"{NICS}4:00.0/class": "0x010802",
        "sys/devices/system/cpu/modalias": "cpu:type:x86,ven0000",
        f"{NICS}5:00.0/class": "0x020000", f"{NICS}5:00.0/driver": Path("../ixgbe"),
        f"{nodes}0/cpulist": "0-999", f"{nodes}1/cpulist": "1000", f"{nodes}1/cpu1000": "",
        "sys/class/infiniband/rxe0/ports/1/state": "1: DOWN",
        "sys/class/infiniband/rxe0/ports/1/gid_attrs/ndevs/0": "a;b",
    }, ["taskset", "-c", str(min(os.sched_getaffinity(0)))])
    for command in ("echo 512 | sudo tee", "rmem_max=4194304", "taskset -pc 0-63", "intel_iommu=on",
                    "modprobe vfio-pci", "--bind vfio-pci 0000:01:00.0", "chown $USER /dev/vfio/17",
                    "taskset -pc 1000", "--node 1 --reserve", "ip link set a_b up"):
        assert re.search(rf"^FIX .*\n +\$ .*{re.escape(command)}", text, re.M), command
    assert "is the kernel's busy0" in text and "vfio-pci 0000:02" not in text
    assert "0000:04" not in text and "vfio-pci 0000:05" not in text


def test_a_machine_that_is_ready_has_its_ports_listed(start, scratch):
    text = doctor(start, scratch, {
        "sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages": 512,
        "sys/kernel/iommu_groups/17/type": "DMA", "sys/bus/pci/drivers/vfio-pci/bind": "",
        f"{NICS}3:00.0/class": "0x020000", f"{NICS}3:00.0/driver": Path("../vfio-pci"),
        f"{NICS}3:00.0/iommu_group": Path("../17"), "dev/vfio/17": "",
        "sys/class/infiniband/mlx5_0/ports/1/state": "4: ACTIVE",
        "proc/mounts": "none /dev/vfio hugetlbfs rw 0 0"})
    assert set(re.findall(r"^FIX +(\w+)", text, re.M)) <= {"memlock", "cpus"}
    assert "1024 MiB free" in text and "--link ethdev:0000:03:00.0,ip=" in text


@pytest.mark.parametrize("api, records", [("tag", "1 2 12 13 15"), ("rpc", "4 12 13 14"), ("", "")])
def test_tshark_dissects_real_traffic(start, veth, scratch, api, records):
    """With no API named, it is encrypted."""
    for host in veth:
        host.run("tc qdisc add dev wire root tbf rate 50mbit burst 70k limit 1m")
    ends = veth[0].kernel("192.0.2.1/24"), veth[1].kernel("192.0.2.2/24")
    (scratch / "key").write_bytes(bytes(32))
    key = [] if api else ["--key-file", scratch / "key"]
    capture = Capture(start, veth[0].inside, "wire", scratch)
    report = measure(start, ends, "bw", "--api", api or "tag", "--size", "100K", "--window", "1",
                     "--seconds", "0.05", "--faults", "loss=0.05", *key,
                     server_args=["--port", "0", *key])
    datagrams = [frame for frame in capture.frames("udp.length") if frame["udp.length"]]
    names = ["tern.type", "tern.record.type", "tern.flags.sealed", "tern.range.first",
             "tern.record.tag", "_ws.expert.message", "_ws.lua.error"]
    text = run("tshark", "-n", "-r", capture.file, "-X", f"lua_script:{DISSECTOR}", "-o",
               "udp.try_heuristic_first:TRUE", "-Y", "tern", "-T", "fields",
               *(f"-e{name}" for name in names))
    rows = rows_of(text)
    types, kinds, sealed, ranges, tags, *errors = (
        [value for cell in column for value in cell.split(",") if value] for column in zip(*rows))
    assert len(rows) == len(datagrams) and errors == [[], []]
    assert {"1", "2", "3", "4", "16", "17", "18"} <= set(types)
    assert len(types) > report["counters"]["frames_received"]
    if api:
        assert set(records.split()) <= set(kinds) and ranges and str(0x9e2f0001) in tags
    else:
        assert not kinds and "1" in sealed
