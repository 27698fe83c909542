"""Flower's SuperLink, in this process. The coordinator's only use of Flower's private modules.

These are the state and the Fleet handlers of `flower-superlink`, without its Control and Runtime APIs:
those have no authentication, and requests can go straight into the state. It listens nowhere, as only
the gateway calls it. A payload rides inside its message, which takes one HTTP call per site and round,
where Flower's object store takes 14.
"""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

from flwr.app import Message, MessageType, Metadata
from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID, SUPERLINK_NODE_ID
from flwr.proto import fleet_pb2, heartbeat_pb2, message_pb2
from flwr.server.superlink.linkstate import LinkStateFactory
from flwr.supercore.constant import FLWR_IN_MEMORY_DB_NAME, NOOP_FEDERATION_ID, TaskType
from flwr.supercore.object_store import ObjectStoreFactory
from flwr.superlink.federation import NoOpFederationManager
from flwr.superlink.servicer.fleet import fleet_handlers

from fedsurv_common.flower import NODE_INTERVAL
from fedsurv_server.federation.payloads import content_of

_MESSAGE_SECONDS = 30 * 86400.0
"""Long enough never to matter: the study decides how long it waits."""


class UnknownNode(Exception):
    """The call names a node that its key has not activated, as after a restart of the coordinator."""


class MalformedCall(Exception):
    """Flower cannot make sense of the call's body."""


class SuperLink:
    """Each method takes the caller's node key, which the gateway has checked, and a call's body."""

    def __init__(self) -> None:
        logging.getLogger("flwr").setLevel(logging.CRITICAL)  # The gateway logs, with the sites' names.
        objects = ObjectStoreFactory(FLWR_IN_MEMORY_DB_NAME)
        self._state = LinkStateFactory(FLWR_IN_MEMORY_DB_NAME, NoOpFederationManager(), objects).state()
        self._delivered: dict[int, str] = {}  # The message that each node may answer.
        self._start_run()

    def activate(self, key: str, body: bytes) -> bytes:
        if (node := self._state.get_node_id_by_public_key(key.encode())) is None:
            self._state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key.encode(), NODE_INTERVAL)
        else:
            self._state.deactivate_node(node)  # After a crash, Flower would refuse the key for a minute.
        with _reading():
            request = fleet_pb2.ActivateNodeRequest.FromString(body)
            request.public_key = key.encode()
            return fleet_handlers.activate_node(request, self._state).SerializeToString()

    def heartbeat(self, key: str, body: bytes) -> bytes:
        with _reading():
            request = heartbeat_pb2.SendNodeHeartbeatRequest.FromString(body)
        self._require_own(key, request.node.node_id)
        with _reading():
            return fleet_handlers.send_node_heartbeat(request, self._state).SerializeToString()

    def read_pull(self, key: str, body: bytes) -> int:
        """The id of the node that pulls. Raises UnknownNode unless it is this key's."""
        with _reading():
            pull = fleet_pb2.PullMessagesRequest.FromString(body)
        self._require_own(key, pull.node.node_id)
        return pull.node.node_id

    def deliver(self, node: int, request: bytes) -> bytes:
        """Answer a pull with `request`, which becomes the one message that its node may reply to."""
        pull = fleet_pb2.PullMessagesRequest()
        pull.node.node_id = node
        self._withdraw(node)
        self.keep_alive()
        self._state.acknowledge_node_heartbeat(node, NODE_INTERVAL)
        metadata = Metadata(
            run_id=self._run,
            message_id=secrets.token_hex(32),
            src_node_id=SUPERLINK_NODE_ID,
            dst_node_id=node,
            reply_to_message_id="",
            group_id="",
            created_at=time.time(),
            ttl=_MESSAGE_SECONDS,
            message_type=MessageType.QUERY,
        )
        objects = self._state.object_store
        objects.preregister(self._run, message_pb2.ObjectTree(object_id=metadata.message_id))
        self._state.store_message_ins(Message(content_of(request), metadata=metadata))  # type: ignore[call-overload]
        self._delivered[node] = metadata.message_id
        return fleet_handlers.pull_messages(pull, self._state, objects).SerializeToString()

    def collect(self, key: str, body: bytes) -> tuple[Message | None, bytes]:
        """The reply in a push, and Flower's receipt. The reply is None unless it is to the last delivery."""
        with _reading():
            push = fleet_pb2.PushMessagesRequest.FromString(body)
            answered = push.messages_list[0].metadata.reply_to_message_id
        node = push.node.node_id
        self._require_own(key, node)
        if answered != self._delivered.get(node):
            return None, b""
        with _reading():
            receipt = fleet_handlers.push_messages(push, self._state).SerializeToString()
        replies = self._state.get_message_res({answered}, self._run)
        self._withdraw(node)
        # Flower makes up a reply of its own for a message that it has lost.
        return next((each for each in replies if each.metadata.src_node_id == node), None), receipt

    def clear(self) -> None:
        """Forget all messages, and the records that Flower keeps of each until its run ends."""
        self._delivered.clear()
        self._state.cleanup_run(self._run)

    def keep_alive(self) -> None:
        """Flower ends a run after a minute without this, as when the machine was suspended."""
        if not self._state.acknowledge_task_heartbeat(self._task):
            self.clear()
            self._start_run()

    def _require_own(self, key: str, node: int) -> None:
        if self._state.get_node_id_by_public_key(key.encode()) != node:
            raise UnknownNode
        self._state.acknowledge_node_heartbeat(node, NODE_INTERVAL)

    def _withdraw(self, node: int) -> None:
        if node in self._delivered:
            self._state.delete_messages({self._delivered.pop(node)})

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


@contextmanager
def _reading() -> Iterator[None]:
    """Flower's handlers raise whatever a wrong body happens to cause."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise MalformedCall from error
