import pytest
from conftest import APPS

EXAMPLES = APPS / "examples"


@pytest.mark.parametrize("name", ["hello", "hello-c"])
def test_hello(start, name):
    assert start([EXAMPLES / name]).finish().startswith(b"hello from 127.0.0.1:")


def test_the_halo_exchange_spreads_heat_and_loses_none(start):
    words = start([EXAMPLES / "halo"]).finish().split()
    assert all(int(heat) > 100 for heat in words[:4])
    assert words[-1] == b"1000"


def test_the_key_value_server_keeps_small_and_large_values(start):
    program = EXAMPLES / "key-value"
    address = start([program, "serve", "0"]).address()
    values = {"small": "1", "large": "0123456789" * 10_000}
    for key, value in values.items():
        start([program, address, "set", key, value]).finish()
    for key, value in {**values, "absent": ""}.items():
        assert start([program, address, "get", key]).finish().decode() == value + "\n"
