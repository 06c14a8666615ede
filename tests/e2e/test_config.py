"""Files, variables and flags, and the profiles in conf/."""

import os

import pytest
from conftest import APPS, End, copy, listen, measure, profile


def window_limit(start, *args, env):
    """Shows max_operations, by asking for more."""
    process = start([APPS / "tern-perf", "rate", "--peer", "127.0.0.1", "--window", "9999", *args],
                    env=os.environ | env)
    process.finish(2)
    return process.stderr


def test_flags_beat_variables_which_beat_the_file(start, scratch):
    conf = scratch / "tern.toml"
    conf.write_text("max_operations = 100\n")
    variable = {"TERN_MAX_OPERATIONS": "200", "TERN_OF_ANOTHER_PROGRAM": "1"}
    assert "at most 100 " in window_limit(start, "--conf", conf, env={})
    assert "at most 100 " in window_limit(start, env={"TERN_CONF": str(conf)})
    assert "at most 200 " in window_limit(start, "--conf", conf, env=variable)
    assert "at most 300 " in window_limit(start, "--set", "max_operations=300", "--conf", conf,
                                          env=variable)


def test_a_key_file_is_found_beside_its_configuration(start, scratch, real_file):
    (scratch / "key").write_bytes(bytes(32))
    (scratch / "tern.toml").write_text('key_file = "key"\n')
    copy(start, (End(), End()), real_file, ["--conf", scratch / "tern.toml"],
         ["--key-file", scratch / "key"])


def test_the_laptop_profile(start):
    measure(start, (profile("laptop"), profile("laptop")), "rate", "--seconds", "0.1")


def test_the_af_xdp_profile(start, veth, real_file):
    ours = profile("af_xdp", vdevs=["net_af_xdp0,iface=wire"], prefix=veth[0].inside)
    copy(start, (ours, veth[1].kernel("192.0.2.2/24")), real_file)


def test_the_two_rails_profile(start, veth):
    veth[0].join("other", veth[1])
    links = [";".join([host.kernel(f"192.0.2.{number}/24").link,
                       host.kernel(f"198.51.100.{number}/24", "other").link])
             for number, host in enumerate(veth, 1)]
    ends = profile("two-rails", prefix=veth[0].inside), End(links[1], prefix=veth[1].inside)
    assert measure(start, ends, "bw", "--seconds", "0.2")["counters"]["paths_up"] > 0


@pytest.mark.parametrize("name", ["missing.toml", "."])
def test_a_file_that_cannot_be_read_is_named(start, scratch, name):
    listener = listen(start, End(), "--conf", scratch / name)
    listener.finish(1)
    assert f"cannot read the configuration file '{scratch / name}'" in listener.stderr


def test_a_link_that_cannot_be_opened_is_traced_to_its_line(start, scratch):
    (scratch / "tern.toml").write_text('max_peers = 8\nlink = "udp:127.0.0.1,mut=9000"\n')
    listener = listen(start, End(""), "--conf", scratch / "tern.toml")
    listener.finish(2)
    assert "tern.toml:2: " in listener.stderr and "did you mean mtu" in listener.stderr
