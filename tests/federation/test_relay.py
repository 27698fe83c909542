"""The app in deploy/flower-app, on Flower's own SuperLink, SuperNode and `flwr run`."""

import stat

import pytest

from fedsurv_common.errors import FedsurvError
from fedsurv_server.federation import connect
from tests.federation.stock import start_stock_flower


def test_a_study_crosses_a_stock_federation(lab, tmp_path_factory):
    socket = tmp_path_factory.mktemp("run") / "site.sock"
    lab.new_site("north")
    lab.start_site("north", socket)
    start_stock_flower(lab, [socket])
    request = bytes(5_000_000)  # Above gRPC's default limit.
    with connect(lab.folder.path, patience=120) as link:
        assert link.exchange({"north": request}, 6_000_000) == {"north": b"north:" + request}
        with pytest.raises(FedsurvError, match="site north failed"):
            link.exchange({"north": b"raise"}, 100)
    assert stat.S_IMODE(socket.stat().st_mode) == 0o660
    assert "confidential" not in lab.log("supernode-0") + lab.log("superlink")
