"""A site's calls to Flower's Fleet API. The site's only use of Flower's private modules.

There is no call here that fetches a run or a bundle, so no code can arrive.
"""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass

import httpx
from flwr.common.constant import ErrorCode
from flwr.proto.fleet_pb2 import ActivateNodeRequest, PullMessagesRequest, PushMessagesRequest
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.message_pb2 import Message, Metadata
from flwr.proto.node_pb2 import Node
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supercore.protobuf.client import ProtobufCall, ProtobufRequestContext
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from fedsurv_client.node.route import Route
from fedsurv_common.enrolment import node_key
from fedsurv_common.errors import FedsurvError
from fedsurv_common.fleet import FIELD, HOLD_SECONDS, NODE_INTERVAL, RECORD, VERSION_HEADER
from fedsurv_common.identity import SiteKeys
from fedsurv_common.version import VERSION

_PIECE_BYTES = 2**16


@dataclass(frozen=True)
class Delivery:
    request: bytes
    envelope: Metadata


class _Client(FleetHttpClient):
    """Flower's client, but through the site's own proxy and trust, and following no redirect."""

    def __init__(self, route: Route, signer: NodeAuthHttpInterceptor) -> None:
        trust = route.coordinator_trust()
        self._base_url = f"https://{route.address}"
        self._interceptors = (signer, self)
        self._retry_invoker = None
        self._client = httpx.Client(
            verify=trust,
            proxy=_proxy(route),
            trust_env=False,
            timeout=httpx.Timeout(HOLD_SECONDS + 15, connect=10),
            headers={VERSION_HEADER: VERSION, "accept-encoding": "identity"},
            limits=httpx.Limits(keepalive_expiry=60),
        )
        self.last_headers = httpx.Headers()

    def intercept(self, context: ProtobufRequestContext, call_next: ProtobufCall) -> httpx.Response:
        context.request.stream = _Pieces(context.request.content)
        response = call_next(context)
        self.last_headers = response.headers
        return response


class _Pieces(httpx.SyncByteStream):
    """httpx copies all that is left of a body after each TLS record, which is quadratic in its size."""

    def __init__(self, body: bytes) -> None:
        self._body = body

    def __iter__(self) -> Iterator[bytes]:
        return (self._body[at : at + _PIECE_BYTES] for at in range(0, len(self._body), _PIECE_BYTES))


def _proxy(route: Route) -> httpx.Proxy | None:
    if route.proxy is None:
        return None
    try:
        if httpx.URL(route.proxy).scheme == "http":
            return httpx.Proxy(route.proxy)
        if httpx.URL(route.proxy).scheme == "https":
            return httpx.Proxy(route.proxy, ssl_context=route.proxy_trust())
    except httpx.InvalidURL:
        pass
    raise FedsurvError(
        "The proxy, from site.toml or HTTPS_PROXY, must look like http://proxy.example.org:3128."
    )


class Fleet:
    """Each call raises httpx.HTTPError if it fails, or ValueError if the answer is not Flower's."""

    def __init__(self, route: Route, keys: SiteKeys) -> None:
        key = node_key(keys)
        self._public_key = public_key_to_bytes(key.public_key())
        self._client = _Client(route, NodeAuthHttpInterceptor(key, key.public_key()))
        self._node = Node()

    def activate(self) -> httpx.Headers:
        """Announce this site. Returns the headers of the coordinator's answer."""
        request = ActivateNodeRequest(public_key=self._public_key, heartbeat_interval=NODE_INTERVAL)
        self._node = Node(node_id=self._client.ActivateNode(request).node_id)
        return self._client.last_headers

    def pull(self) -> Delivery | None:
        """Wait some seconds for a request."""
        for message in self._client.PullMessages(PullMessagesRequest(node=self._node)).messages_list:
            records = {item.key: item.config_record for item in message.content.items}
            fields = {item.key: item.value for item in records[RECORD].items} if RECORD in records else {}
            if FIELD not in fields:
                raise ValueError("The message is not fedsurv's.")
            return Delivery(fields[FIELD].bytes, message.metadata)
        return None

    def push(self, delivery: Delivery, reply: bytes | None) -> None:
        """Send a reply, or with None the bare fact that this site failed."""
        asked = delivery.envelope
        push = PushMessagesRequest(node=self._node)
        message: Message = push.messages_list.add(
            metadata=Metadata(
                run_id=asked.run_id,
                message_id=secrets.token_hex(32),
                src_node_id=asked.dst_node_id,
                dst_node_id=asked.src_node_id,
                reply_to_message_id=asked.message_id,
                message_type=asked.message_type,
                created_at=asked.created_at,
                ttl=asked.ttl,
            )
        )
        push.message_object_trees.add(object_id=message.metadata.message_id)
        if reply is None:
            message.error.code = ErrorCode.CLIENT_APP_RAISED_EXCEPTION
        else:
            message.content.items.add(key=RECORD).config_record.items.add(key=FIELD).value.bytes = reply
        self._client.PushMessages(push)

    def heartbeat(self) -> None:
        request = SendNodeHeartbeatRequest(node=self._node, heartbeat_interval=NODE_INTERVAL)
        self._client.SendNodeHeartbeat(request)

    def close(self) -> None:
        self._client.close()
