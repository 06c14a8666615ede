"""The link and API suites on the ports that containers and clouds have."""

import pytest
from conftest import EAL, FAULTS, End, Pair, copy, listen, measure

PORTS = ["ethdev:0,ip=192.0.2.1/24", "ethdev:1,ip=192.0.2.2/24"]
MORE_MEMORY = [*EAL, "-m", "512"]


def vhost_devices(scratch, more=""):
    return f"net_vhost0,iface={scratch}/vhost{more}", f"net_virtio_user0,path={scratch}/vhost{more}"


@pytest.mark.parametrize("driver", ["af_packet", "af_xdp"])
def test_the_suites_pass_on_a_veth(new_host, driver):
    host = new_host()
    host.join("left", host, "right")
    devices = [f"--vdev=net_{driver}0,iface=left", f"--vdev=net_{driver}1,iface=right"]
    Pair(PORTS, MORE_MEMORY + devices, host.inside).run_suites()


def test_the_suites_pass_between_a_tap_and_the_kernel(new_host):
    host = new_host()
    host.run("ip tuntap add wire mode tap multi_queue")
    kernel = host.kernel("192.0.2.2/24")
    Pair([PORTS[0], kernel.link], [*MORE_MEMORY, "--vdev=net_tap0,iface=wire"],
         host.inside).run_suites()


@pytest.mark.parametrize("mtu", [1500, 9000])
def test_the_suites_pass_between_vhost_and_virtio_user(scratch, mtu):
    vhost, virtio = vhost_devices(scratch)
    Pair([f"{port},mtu={mtu}" for port in PORTS], [*MORE_MEMORY, f"--vdev={vhost}"],
         attaches="heap,mbufs" if mtu == 9000 else "", late_device=virtio).run_suites()


def test_the_suites_pass_on_memif(scratch):
    devices = [f"--vdev=net_memif{i},role={role},socket={scratch}/memif"
               for i, role in enumerate(["server", "client"])]
    Pair(PORTS, MORE_MEMORY + devices).run("links", "Conformance.*-*StartsOver*")


@pytest.mark.parametrize("mtu", [1500, 9000])
def test_a_file_crosses_from_virtio_user_to_vhost(start, scratch, real_file, mtu):
    ends = [End(f"ethdev:0,ip=192.0.2.{i + 1}/24,mtu={mtu}", [device])
            for i, device in enumerate(vhost_devices(scratch))]
    copy(start, ends, real_file, ["--faults", FAULTS + "1"], ["--faults", FAULTS + "2"])


def test_a_vhost_port_outlives_a_killed_peer(start, scratch):
    ends = [End(f"ethdev:0,ip=192.0.2.{i + 1}/24", [device])
            for i, device in enumerate(vhost_devices(scratch))]
    server = start(ends[0].command("tern-perf", "serve", "--set", "peer_timeout=1s"))
    arguments = ["tern-perf", "bw", "--peer", server.address(), "--verify", "--seconds"]
    victim = start(ends[1].command(*arguments, "100"))
    with pytest.raises(Exception, match="timed out"):
        victim.popen.wait(1.5)
    victim.popen.kill()
    victim.popen.wait()
    start(ends[1].command(*arguments, "0.1")).finish()


@pytest.mark.parametrize("mtu", [1500, 3400])
def test_a_file_crosses_from_the_kernel_to_af_xdp(start, new_host, real_file, mtu):
    hosts = new_host(), new_host()
    hosts[0].join("wire", hosts[1], mtu=mtu)
    copy(start, (hosts[0].dpdk("192.0.2.1/24", "af_xdp", f",mtu={mtu}"),
                 hosts[1].kernel("192.0.2.2/24", options=f",mtu={mtu}")), real_file)


def test_ipv6_gets_through_an_interface_that_filters_multicast(start, veth, real_file):
    veth[0].run("ip link add filter link wire up type macvlan")
    filtered = End("ethdev:0,ip=2001:db8::1/64", ["net_af_packet0,iface=filter"], veth[0].inside)
    copy(start, (filtered, veth[1].kernel("2001:db8::2/64")), real_file)


def test_two_engines_share_the_queues_of_a_port(start, scratch):
    ends = [End(f"ethdev:0,ip=192.0.2.{i + 1}/24", [device])
            for i, device in enumerate(vhost_devices(scratch, ",queues=2"))]
    engines = ["--set", "engines=2"]
    report = measure(start, ends, "bw", "--size", "100K", "--peers", "4", "--seconds", "0.3",
                     *engines, server_args=engines)
    assert report["counters"]["link_hand_offs"] > 0


@pytest.mark.parametrize("device, link, more, message", [
    ("net_af_packet0,iface=wire", "mtu=9000", [], "the most is mtu=1500"),
    ("net_af_xdp0,iface=wire", "mtu=9000", [], "the most is mtu=3400"),
    ("net_af_xdp0,iface=wire", "mtu=3000", [], "run `ip link set wire mtu 3000`"),
    ("net_af_packet0,iface=idle", "dscp=0", [], "run `ip link set idle up`"),
    ("net_af_xdp0,iface=wire,busy_budget=0", "dscp=0", [], "leave that argument out"),
    ("net_af_packet0,iface=wire", "dscp=0", ["--set", "engines=2"], "qpairs=N for N engines"),
    ("net_af_packet0,iface=nothing", "dscp=0", [], "the EAL found none"),
])
def test_an_unusable_setting_is_refused_with_the_remedy(start, veth, device, link, more, message):
    veth[0].run("ip link add idle type veth")
    listener = listen(start, End(f"{PORTS[0]},{link}", [device], veth[0].inside), *more)
    listener.finish(2)
    assert message in listener.stderr
