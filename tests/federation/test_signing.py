"""What stands between a site and the coordinator can read what passes, and do nothing else with it."""

import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import grpc
import httpx
import pytest
from flwr.proto.fleet_pb2 import ActivateNodeRequest
from flwr.supernode import node_auth_http_interceptor
from flwr.supernode.fleet_http_client import FleetHttpClient

from fedsurv_client.node import fleet
from fedsurv_client.node.doctor import examine
from fedsurv_client.node.fleet import Fleet
from fedsurv_client.node.health import site_status
from fedsurv_client.node.trust import CoordinatorTrust
from fedsurv_common.enrolment import node_key
from fedsurv_common.flower import ACTIVATE, PULL, PUSH, STATEMENT_HEADER
from fedsurv_common.signing import (
    NotAuthentic,
    Statement,
    digest,
    enclose,
    open_enclosed,
    public_pem,
    sign_statement,
)
from fedsurv_server.federation import certificates, connect
from fedsurv_server.federation.contacts import Contacts
from fedsurv_server.federation.coordinator_folder import CoordinatorFolder
from tests.federation.inspector import inspecting
from tests.federation.lab import eventually

STRANGER = certificates.private_key(certificates.new_key())


@pytest.fixture
def inspector(live, tmp_path):
    with inspecting(live, tmp_path) as inspector:
        yield inspector


@pytest.fixture
def node(inspector, request):
    with closing(Fleet(inspector.new_site(request.node.name))) as node:
        node.activate()
        yield node


@pytest.fixture
def ask(live, background, request):
    with connect(live.folder.path, patience=20) as link:
        yield lambda payload: background(link.exchange, {request.node.name: payload}, 10**6)


def activate_as_first_release(site, live):
    """With Flower's own client, which signs the time alone."""
    key = node_key(site.keys)
    signer = node_auth_http_interceptor.NodeAuthHttpInterceptor(key, key.public_key())
    authority = live.folder.invitation.authority.encode()
    with FleetHttpClient.from_server_address(f"127.0.0.1:{live.port}", False, authority, [signer]) as client:
        public = f"{site.application.node_key}\n".encode()
        return client.ActivateNode(ActivateNodeRequest(public_key=public, heartbeat_interval=30))


def test_a_call_cannot_be_used_again_or_for_another(inspector, node, live):
    node.heartbeat()
    call = inspector.calls[-1]
    for reused in (call, replace(call, path=PULL), replace(call, path=ACTIVATE)):
        assert inspector.forward(reused).status_code == 401
    assert "it repeats an earlier call" in live.log("serve")
    assert "it was signed for another call" in live.log("serve")


def test_a_changed_reply_is_refused(inspector, node, ask):
    def change(call):
        call.body = call.body.replace(b"honest", b"forged")

    round_ = ask(b"question")
    delivery = node.pull()
    inspector.on_call = change
    with pytest.raises(httpx.HTTPStatusError, match="401"):
        node.push(delivery, b"honest")
    inspector.on_call = lambda call: None
    node.push(delivery, b"honest")
    assert list(round_.result().values()) == [b"honest"]


@pytest.mark.parametrize("way", ["changed", "unsigned", "signed anew", "repeated"])
def test_a_request_that_is_not_the_coordinators_is_refused(inspector, node, ask, way):
    def spoil(answer):
        if way == "repeated":
            answer.headers = earlier[0].headers
            answer.body = earlier[0].body
            return
        answer.body = answer.body.replace(b"honest", b"forged")
        if way == "unsigned":
            del answer.headers[STATEMENT_HEADER]
        if way == "signed anew":
            purpose = Statement.read(answer.headers[STATEMENT_HEADER]).purpose
            answer.headers[STATEMENT_HEADER] = sign_statement(STRANGER, purpose, answer.body)

    earlier = []
    round_ = ask(b"honest")
    inspector.on_answer = earlier.append
    node.pull()
    inspector.on_answer = spoil
    with pytest.raises(NotAuthentic):
        node.pull()
    inspector.on_answer = earlier.append
    node.push(node.pull(), b"")
    round_.result()


def test_a_site_cannot_be_passed_off_as_older_even_at_first_contact(inspector):
    inspector.on_call = lambda call: call.headers.pop(STATEMENT_HEADER)
    with (
        closing(Fleet(inspector.new_site("stripped"))) as node,
        pytest.raises(httpx.HTTPStatusError, match="401"),
    ):
        node.activate()


def test_a_site_of_the_first_release_is_served_until_it_has_upgraded(live, monkeypatch):
    site = live.new_site("upgrading")
    for seconds in (8, 280, -280):
        moment = datetime.now(UTC) + timedelta(seconds=seconds)
        monkeypatch.setattr(node_auth_http_interceptor, "now", lambda moment=moment: moment)
        assert activate_as_first_release(site, live).node_id
    monkeypatch.setattr(node_auth_http_interceptor, "now", lambda: datetime.now(UTC) + timedelta(seconds=320))
    with pytest.raises(httpx.HTTPStatusError, match="401"):
        activate_as_first_release(site, live)
    monkeypatch.undo()

    with closing(Fleet(site)) as node:
        node.activate()
    with pytest.raises(httpx.HTTPStatusError, match="401"):
        activate_as_first_release(site, live)
    # Both sides remember it across a restart.
    assert Contacts(live.folder).of(site.application.node_key).signs
    with pytest.raises(NotAuthentic):
        CoordinatorTrust(site.path).accept_unsigned()


def test_the_invitation_names_the_key_or_else_the_first_one_counts(lab, tmp_path):
    stranger = public_pem(STRANGER.public_key())
    with pytest.raises(NotAuthentic):
        CoordinatorTrust(lab.new_site("north").path).accept(stranger)

    public = lab.folder.invitation.model_copy(update={"authority": None})
    key = public_pem(CoordinatorFolder(lab.folder.path, public).signing_key().public_key())
    assert key == public_pem(CoordinatorFolder(lab.folder.path, public).signing_key().public_key())
    site = lab.new_site("south", admit=False, invitation=public)
    CoordinatorTrust(site.path).accept(key)
    with pytest.raises(NotAuthentic):
        CoordinatorTrust(site.path).accept(stranger)


def test_a_reply_that_drains_slowly_outlasts_the_limit_on_silence(inspector, node, ask, monkeypatch):
    round_ = ask(b"")
    delivery = node.pull()
    monkeypatch.setattr(fleet, "_SILENCE_SECONDS", 1)
    inspector.on_call = lambda call: time.sleep(len(call.body) / 25_000 if call.path == PUSH else 0)
    node.push(delivery, bytes(40_000))
    assert list(round_.result().values()) == [bytes(40_000)]


def test_code_on_a_stock_supernode_can_only_pass_on_the_coordinators_requests(lab):
    site = lab.new_site("north")
    lab.start_site("north", lab.root / "site.sock")
    eventually((lab.root / "site.sock").exists)
    purpose = f"request {digest(site.application.node_key.encode())}"
    token = sign_statement(lab.folder.signing_key(), purpose, b"honest")
    with grpc.insecure_channel(f"unix:{lab.root / 'site.sock'}") as channel:

        def call(method, request):
            return channel.unary_unary(f"/fedsurv.Site/{method}")(request, wait_for_ready=True, timeout=30)

        assert call("Respond", b"old") == b"north:old"
        eventually(lambda: not any("not connected" in problem for problem in site_status(site).problems))
        assert [each.verdict for each in examine(site) if each.subject == "network"] == ["skipped"]
        signed = call("RespondSigned", enclose(token, b"honest"))
        statement, reply = open_enclosed(signed, f"reply {digest(b'honest')}")
        assert (statement.key, reply) == (site.application.node_key, b"north:honest")
        for method, request in [
            ("Respond", b"old"),
            ("RespondSigned", enclose(token, b"forged")),
            ("RespondSigned", enclose(sign_statement(STRANGER, purpose, b"forged"), b"forged")),
        ]:
            with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                call(method, request)
