import http.client
import socket
import ssl
from contextlib import ExitStack, closing

import httpx
import pytest
from flwr.proto.fleet_pb2 import PushMessagesRequest
from flwr.supercore.protobuf.translation import PROTOBUF_REQUEST_TYPES

from fedsurv_client.folder import SiteFolder
from fedsurv_client.node.fleet import Fleet
from fedsurv_common.errors import FedsurvError
from fedsurv_common.flower import PUSH
from fedsurv_server.federation import connect
from fedsurv_server.federation.connections import MOST_OF_A_SITE, MOST_OF_STRANGERS
from fedsurv_server.federation.coordinator_folder import CoordinatorFolder
from tests.federation.lab import eventually

SERVED = {"activate-node", "send-node-heartbeat", "pull-messages", "push-messages"}


def node_of(site):
    return closing(Fleet(site))


def connection_of(node):
    (connection,) = node._client._transport._pool.connections
    return connection


def refusal(call, *arguments):
    with pytest.raises(httpx.HTTPStatusError) as error:
        call(*arguments)
    return error.value.response.status_code


def dial(lab):
    trust = ssl.create_default_context(cadata=lab.folder.invitation.authority)
    return closing(http.client.HTTPSConnection("127.0.0.1", lab.port, context=trust, timeout=30))


def status_of(lab, method, path):
    with dial(lab) as connection:
        connection.request(method, path)
        return connection.getresponse().status


def test_only_four_fleet_calls_exist_and_each_needs_a_key(live):
    statuses = {path: status_of(live, method, path) for method, path in PROTOBUF_REQUEST_TYPES}
    assert {"/v1/control/start-run", "/v1/runtime/acquire-task", "/v1/fleet/get-fab"} < statuses.keys()
    served = {path: status for path, status in statuses.items() if status != 404}
    assert served == {f"/v1/fleet/{call}": 403 for call in SERVED}


@pytest.mark.parametrize(
    "path",
    [
        "/v1/fleet/../control/list-nodes",
        "/v1/fleet/%2e%2e/control/list-nodes",
        "/v1/fleet/..%2fcontrol%2flist-nodes",
        "/v1/fleet/pull-messages/../../runtime/get-nodes",
        "/v1/fleet/..\\control\\list-nodes",
        "/v1/fleet/..;/control/list-nodes",
        "//v1/control/list-nodes",
        "/V1/CONTROL/list-nodes",
        "/v1/control/list-nodes?/v1/fleet/pull-messages",
        "/v1/control/list-nodes#/v1/fleet/pull-messages",
        "https://127.0.0.1/v1/control/list-nodes",
        "/docs",
        "/openapi.json",
    ],
)
def test_no_spelling_reaches_another_api(live, path):
    assert [status_of(live, method, path) for method in ("POST", "GET")] == [404, 404]


def test_there_is_no_plain_http(live):
    with closing(http.client.HTTPConnection("127.0.0.1", live.port, timeout=30)) as connection:
        connection.request("POST", "/v1/fleet/pull-messages")
        with pytest.raises((ConnectionError, http.client.BadStatusLine)):
            connection.getresponse()


def test_a_key_works_only_while_it_is_admitted(live):
    site = live.new_site("newcomer", admit=False)
    with node_of(site) as node:
        assert refusal(node.activate) == 403
        live.folder.admit(site.application)
        node.activate()
        live.folder.remove("newcomer")
        assert [refusal(call) for call in (node.pull, node.heartbeat, node.activate)] == [403] * 3


def test_an_admitted_key_is_useless_without_its_secret(live):
    north = SiteFolder.open(live.root / "north")
    with node_of(live.new_site("impostor", admit=False)) as node:
        node._public_key = f"{north.application.node_key}\n".encode()
        assert [refusal(call) for call in (node.activate, node.pull)] == [401, 401]


def test_a_site_refuses_a_coordinator_of_another_authority(live, tmp_path):
    other = CoordinatorFolder.create(tmp_path, "Lab", live.folder.invitation.address)
    site = live.new_site("misled", admit=False, invitation=other.invitation)
    with node_of(site) as node, pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        node.activate()


def test_the_oldest_strangers_make_way_and_no_site_does(live):
    with ExitStack() as stack:
        node = stack.enter_context(node_of(live.new_site("steady")))
        node.activate()
        line = connection_of(node)
        talker = stack.enter_context(dial(live))
        talker.connect()
        silent = [
            stack.enter_context(socket.create_connection(("127.0.0.1", live.port), timeout=10))
            for _ in range(MOST_OF_STRANGERS + 5)
        ]
        assert [each.recv(1) for each in (talker.sock, *silent[:5])] == [b""] * 6
        node.heartbeat()
        assert connection_of(node) is line
        with node_of(live.new_site("latecomer")) as latecomer:
            latecomer.activate()


def test_a_sites_own_connections_are_bounded(live):
    site = live.new_site("sprawling")
    with ExitStack() as stack:
        nodes = [stack.enter_context(node_of(site)) for _ in range(MOST_OF_A_SITE + 1)]
        for node in nodes:
            node.activate()
        eventually(connection_of(nodes[0]).has_expired, seconds=10)
        assert not any(connection_of(node).has_expired() for node in nodes[1:])


def test_late_and_repeated_replies_are_refused(live, background):
    with node_of(live.new_site("stutterer")) as node, connect(live.folder.path, patience=30) as link:
        node.activate()
        round_ = background(link.exchange, {"stutterer": b"one"}, 100)
        lost, first = node.pull(), node.pull()
        assert (lost.request, first.request) == (b"one", b"one")
        assert refusal(node.push, lost, b"late") == 409
        node.push(first, b"1")
        assert round_.result() == {"stutterer": b"1"}
        assert refusal(node.push, first, b"again") == 409

        round_ = background(link.exchange, {"stutterer": b"two"}, 100)
        second = node.pull()
        assert refusal(node.push, first, b"again") == 409
        node.push(second, b"2")
        assert round_.result() == {"stutterer": b"2"}
    assert "Refused a late or repeated reply from stutterer" in live.log("serve")


def test_the_next_request_comes_with_the_receipt_for_a_reply(live, background):
    def two_rounds(link):
        return [link.exchange({"prompt": request}, 100)["prompt"] for request in (b"one", b"two")]

    with node_of(live.new_site("prompt")) as node, connect(live.folder.path, patience=30) as link:
        node.activate()
        replies = background(two_rounds, link)
        second = node.push(node.pull(), b"1", then_pull=True)
        assert second.request == b"two"
        assert node.push(second, b"2") is None
        assert replies.result() == [b"1", b"2"]


def test_a_malformed_reply_names_its_site(live, background):
    with node_of(live.new_site("garbled")) as node, connect(live.folder.path, patience=30) as link:
        node.activate()
        round_ = background(link.exchange, {"garbled": b""}, 100)
        node.pull()
        refusal(node._call, PUSH, PushMessagesRequest())
        with pytest.raises(FedsurvError, match="site garbled sent a reply that is not fedsurv's"):
            round_.result()


def test_a_renewed_certificate_is_served_without_a_restart(live):
    def served():
        with dial(live) as connection:
            connection.connect()
            return connection.sock.getpeercert()["serialNumber"]

    before = served()
    live.folder.renew()
    assert eventually(lambda: served() != before)
