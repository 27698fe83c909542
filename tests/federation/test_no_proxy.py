"""A running site follows NO_PROXY, as a proxy that counts its callers shows."""

import os
import socket
import sys
from contextlib import closing

import pytest

from tests.federation.lab import Lab, eventually, free_port
from tests.federation.proxy import CREDENTIALS, proxy_to

# A site never uses the environment's proxy for loopback, which would leave NO_PROXY nothing to decide.
FEDSURV_FAR_AWAY = (
    sys.executable,
    "-c",
    "from fedsurv.cli import main; from fedsurv_client.node import proxies; "
    "proxies.is_loopback = lambda host: False; main()",
)


def connects_through_the_proxy(lab, name, no_proxy):
    site = lab.new_site(name)
    inherited = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
    with proxy_to(lab.port) as (port, asked):
        settings = {"HTTPS_PROXY": f"http://{CREDENTIALS}@127.0.0.1:{port}", "NO_PROXY": no_proxy}
        lab.start(name, *FEDSURV_FAR_AWAY, "site", "run", "--dir", site.path, env=inherited | settings)
        try:
            eventually(lambda: asked or "Connected to" in lab.log(name))
        finally:
            lab.kill(name)
    return bool(asked)


@pytest.mark.parametrize(
    ("name", "no_proxy", "proxied"),
    [("range", "127.0.0.0/8", False), ("wildcard", "127.0.*", False), ("other range", "127.1.0.0/16", True)],
)
def test_a_range_or_a_wildcard(lab_that_serves, name, no_proxy, proxied):
    assert connects_through_the_proxy(lab_that_serves, name, no_proxy) == proxied


def test_an_ipv6_address(tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with closing(Lab(tmp_path, f"[::1]:{free_port()}", forks=True)) as lab:
        lab.start_coordinator()
        lab.wait_until_serving()
        assert not connects_through_the_proxy(lab, "north", "localhost,::1")


@pytest.fixture(scope="module")
def lab_that_serves(tmp_path_factory):
    with closing(Lab(tmp_path_factory.mktemp("proxied"), forks=True)) as lab:
        lab.start_coordinator()
        lab.wait_until_serving()
        yield lab
