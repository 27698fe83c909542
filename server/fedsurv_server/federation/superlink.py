"""Flower's SuperLink, in this process. The coordinator's only use of Flower's private modules.

These are the state, the Fleet API and the node authentication of `flower-superlink`, without its Control
and Runtime APIs: those have no authentication, and requests can go straight into the state. It listens
nowhere, as only the gateway calls it. A payload rides inside its message, which takes two HTTP calls
per site and round, where Flower's object store takes 14.
"""

import asyncio
import logging
import secrets
import time
from base64 import b64decode
from collections.abc import Iterable
from dataclasses import dataclass

from fastapi import FastAPI
from flwr.app import ConfigRecord, Message, MessageType, Metadata, RecordDict
from flwr.app.message import make_message
from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID, SUPERLINK_NODE_ID
from flwr.proto.fleet_pb2 import ActivateNodeRequest
from flwr.proto.message_pb2 import ObjectTree
from flwr.server.superlink.linkstate import LinkStateFactory
from flwr.supercore.constant import (
    FLEET_HTTP_PUBLIC_KEY_HEADER,
    FLWR_IN_MEMORY_DB_NAME,
    NOOP_FEDERATION_ID,
    TaskType,
)
from flwr.supercore.error import http_error_translator
from flwr.supercore.object_store import ObjectStoreFactory
from flwr.supercore.protobuf.translation import ProtobufTranslationMiddleware
from flwr.superlink.federation import NoOpFederationManager
from flwr.superlink.routers.fleet.node_auth import NodeAuthMiddleware, authenticate_node
from flwr.superlink.routers.fleet.router import router as fleet_api
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.types import Message as Event
from starlette.types import Scope

from fedsurv_common.fleet import FIELD, NODE_INTERVAL, RECORD

_MESSAGE_SECONDS = 30 * 86400.0
"""Long enough never to matter: the study decides how long it waits."""


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes = b""
    headers: Iterable[tuple[bytes, bytes]] = ()


def claimed_key(scope: Scope) -> bytes:
    """The node key that a call names, if any."""
    try:
        return b64decode(Request(scope).headers.get(FLEET_HTTP_PUBLIC_KEY_HEADER, ""))
    except ValueError:
        return b""


class SuperLink:
    def __init__(self) -> None:
        logging.getLogger("flwr").setLevel(logging.CRITICAL)  # The gateway logs, with the sites' names.
        memory = FLWR_IN_MEMORY_DB_NAME
        factory = LinkStateFactory(memory, NoOpFederationManager(), ObjectStoreFactory(memory))
        self._state = factory.state()
        self._app = FastAPI(
            openapi_url=None,
            middleware=[
                Middleware(BaseHTTPMiddleware, dispatch=http_error_translator),
                Middleware(ProtobufTranslationMiddleware),
                Middleware(NodeAuthMiddleware),
            ],
        )
        self._app.state.linkstate_factory = factory
        self._app.state.enable_supernode_auth = True
        self._app.include_router(fleet_api)
        self._turn = asyncio.Lock()
        self._posted: dict[str, tuple[int, str]] = {}
        self._start_run()

    def is_signed(self, scope: Scope, key: bytes) -> bool:
        """Flower's check of a call's signature and time, made before any of its body is read."""
        state = {"protobuf_request": ActivateNodeRequest(public_key=key)}
        try:
            authenticate_node(Request({**scope, "state": state}))
        except HTTPException:
            return False
        return True

    def expect(self, key: bytes) -> None:
        """Let a key activate its node. After a crash, Flower would refuse it for a minute."""
        if (node := self._state.get_node_id_by_public_key(key)) is None:
            self._state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key, NODE_INTERVAL)
        else:
            self._state.deactivate_node(node)

    async def call(self, scope: Scope, body: bytes) -> Answer:
        incoming: asyncio.Queue[Event] = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": body})
        outgoing: list[Event] = []

        async def send(event: Event) -> None:
            outgoing.append(event)

        # Flower copies a payload several times, holding the GIL. Calls at once would only add up memory.
        async with self._turn:
            await self._app(scope, incoming.get, send)
        start, *parts = outgoing
        headers = [header for header in start["headers"] if header[0] != b"content-length"]
        return Answer(start["status"], b"".join(part["body"] for part in parts if part.get("body")), headers)

    def post(self, site: str, key: bytes, request: bytes) -> None:
        """Make `request` the one message that waits for a site."""
        self.withdraw(site)
        if (node := self._node_online(key)) is None:
            return  # Flower will refuse the pull, and the site will activate its node.
        self.keep_alive()
        message_id = secrets.token_hex(32)
        metadata = Metadata(
            run_id=self._run,
            message_id=message_id,
            src_node_id=SUPERLINK_NODE_ID,
            dst_node_id=node,
            reply_to_message_id="",
            group_id="",
            created_at=time.time(),
            ttl=_MESSAGE_SECONDS,
            message_type=MessageType.QUERY,
        )
        self._state.object_store.preregister(self._run, ObjectTree(object_id=message_id))
        self._state.store_message_ins(
            make_message(metadata, RecordDict({RECORD: ConfigRecord({FIELD: request})}))
        )
        self._posted[site] = self._run, message_id

    def collect(self, site: str, key: bytes) -> Message | None:
        """The site's reply to the message last posted. Flower has dropped replies to any other."""
        if site not in self._posted:
            return None
        self._node_online(key)
        run, message_id = self._posted[site]
        for reply in self._state.get_message_res({message_id}, run):
            self.withdraw(site)
            if reply.metadata.src_node_id != SUPERLINK_NODE_ID:
                return reply
        return None

    def withdraw(self, site: str) -> None:
        if site in self._posted:
            self._state.delete_messages({self._posted.pop(site)[1]})

    def clear(self) -> None:
        """Forget all messages, and the records that Flower keeps of each until its run ends."""
        self._posted.clear()
        self._state.cleanup_run(self._run)

    def keep_alive(self) -> None:
        """Flower ends a run after a minute without this, as when the machine was suspended."""
        if not self._state.acknowledge_task_heartbeat(self._task):
            self.clear()
            self._start_run()

    def _node_online(self, key: bytes) -> int | None:
        node = self._state.get_node_id_by_public_key(key)
        if node is not None:
            self._state.acknowledge_node_heartbeat(node, NODE_INTERVAL)
        return node

    def _start_run(self) -> None:
        # The run has no bundle: a fedsurv site never fetches code.
        self._run = self._state.create_run(
            None, None, None, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP
        )
        task = self._state.get_run_info(run_ids=[self._run])[0].primary_task_id
        assert task is not None
        self._task = task
        self._state.claim_task(task)
        self._state.activate_task(task)
