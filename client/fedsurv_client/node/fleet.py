"""A site's calls to Flower's Fleet API. Its messages are all that the site takes from Flower.

There is no call here that fetches a run or a bundle, so no code can arrive.
"""

import secrets
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import httpx
from flwr.proto import fleet_pb2, heartbeat_pb2, message_pb2
from google.protobuf.message import DecodeError, Message

from fedsurv_client.folder import SiteFolder
from fedsurv_client.node.route import Route
from fedsurv_client.node.trust import CoordinatorTrust
from fedsurv_common import flower
from fedsurv_common.enrolment import node_key
from fedsurv_common.signing import NotAuthentic, Statement, public_pem, sign, sign_statement
from fedsurv_common.version import VERSION

CALL_FAILURES = (httpx.HTTPError, DecodeError, NotAuthentic)
"""What a call raises if it fails, if the answer is not Flower's, or if it is not the coordinator's."""

_SILENCE_SECONDS = flower.HOLD_SECONDS + 15
_SLOWEST_UPLINK = 5_000
"""In bytes per second. Buffers on the way swallow a body at once, and its answer waits until they drain."""
_PIECE_BYTES = 2**16
_CLIENT_APP_RAISED_EXCEPTION = 2  # One of Flower's error codes.


@dataclass(frozen=True)
class Delivery:
    request: bytes
    envelope: message_pb2.Metadata


class Fleet:
    """An HTTPS client that signs each call, and checks the coordinator's signature on each answer."""

    def __init__(self, folder: SiteFolder) -> None:
        self.route = Route.load(folder.path)
        self.trust = CoordinatorTrust(folder.path)
        self.activity: flower.Activity | None = None
        """What the site is doing with the request that it pulled, until it has pushed the reply."""
        self.bookmark = ""
        """The last bookmark that the coordinator got from this site, or from a copy of it."""
        self.clock_ahead = 0.0
        """How many seconds this clock is ahead. Calls bear the coordinator's time, so any clock will do."""
        self._key = node_key(folder.keys)
        self._public_key = f"{public_pem(self._key.public_key())}\n".encode()
        self._epoch = ""
        self._node_id = 0
        self._client = httpx.Client(
            base_url=f"https://{self.route.address}",
            verify=self.route.coordinator_trust(),
            proxy=self.route.http_proxy(),
            trust_env=False,
            headers={
                "content-type": flower.MEDIA_TYPE,
                "accept": flower.MEDIA_TYPE,
                "accept-encoding": "identity",
                flower.VERSION_HEADER: VERSION,
            },
            limits=httpx.Limits(keepalive_expiry=60),
        )

    def activate(self) -> httpx.Headers:
        """Announce this site. Returns the headers of the coordinator's answer."""
        request = fleet_pb2.ActivateNodeRequest(
            public_key=self._public_key, heartbeat_interval=flower.NODE_INTERVAL
        )
        try:
            response = self._call(flower.ACTIVATE, request)
        except httpx.HTTPStatusError as error:
            if error.response.status_code != HTTPStatus.UNAUTHORIZED:
                raise
            self._learn_epoch_and_time(error.response.headers)
            response = self._call(flower.ACTIVATE, request)
        self._learn_epoch_and_time(response.headers)
        self._node_id = fleet_pb2.ActivateNodeResponse.FromString(response.content).node_id
        return response.headers

    def pull(self) -> Delivery | None:
        """Wait some seconds for a request."""
        self.activity = None
        pull = fleet_pb2.PullMessagesRequest()
        pull.node.node_id = self._node_id
        return self._delivery_in(self._call(flower.PULL, pull))

    def push(
        self, delivery: Delivery, reply: bytes | None, bookmark: str = "", *, then_pull: bool = False
    ) -> Delivery | None:
        """Send a reply, or with None the bare fact that this site failed.

        With `then_pull`, the same call waits a moment for the next request.
        """
        self.activity = "sending"
        asked = delivery.envelope
        push = fleet_pb2.PushMessagesRequest()
        push.node.node_id = self._node_id
        message = push.messages_list.add(
            metadata=message_pb2.Metadata(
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
            message.error.code = _CLIENT_APP_RAISED_EXCEPTION
        else:
            record = message.content.items.add(key=flower.RECORD).config_record
            record.items.add(key=flower.FIELD).value.bytes = reply
        response = self._call(flower.PUSH, push, bookmark, then_pull=then_pull)
        return self._delivery_in(response) if flower.THEN_PULL_HEADER in response.headers else None

    def heartbeat(self) -> None:
        request = heartbeat_pb2.SendNodeHeartbeatRequest(heartbeat_interval=flower.NODE_INTERVAL)
        request.node.node_id = self._node_id
        self._call(flower.HEARTBEAT, request)

    def close(self) -> None:
        self._client.close()

    def _delivery_in(self, response: httpx.Response) -> Delivery | None:
        self.activity = None
        for message in fleet_pb2.PullMessagesResponse.FromString(response.content).messages_list:
            records = {item.key: item.config_record.items for item in message.content.items}
            fields = {item.key: item.value for item in records.get(flower.RECORD, ())}
            if flower.FIELD not in fields:
                raise DecodeError("The message is not fedsurv's.")
            self.activity = "computing"
            return Delivery(fields[flower.FIELD].bytes, message.metadata)
        return None

    def _call(
        self, path: str, request: Message, bookmark: str = "", *, then_pull: bool = False
    ) -> httpx.Response:
        body = request.SerializeToString()
        nonce = secrets.token_hex(16)
        headers = self._credentials(path, body, nonce, bookmark) | {"content-length": str(len(body))}
        if then_pull:
            headers[flower.THEN_PULL_HEADER] = "1"
        timeout = httpx.Timeout(_SILENCE_SECONDS + len(body) / _SLOWEST_UPLINK, connect=10)
        with self._client.stream(
            "POST", path, content=_pieces(body), headers=headers, timeout=timeout
        ) as response:
            is_pull = path == flower.PULL or flower.THEN_PULL_HEADER in response.headers
            if is_pull and response.headers.get("content-length") != "0":
                self.activity = "receiving"
            response.read()
        response.raise_for_status()
        if flower.STATEMENT_HEADER in response.headers:
            statement = Statement.read(response.headers[flower.STATEMENT_HEADER])
            statement.require(f"answer {nonce}", response.content)
            self.trust.accept(statement.key)
            if path != flower.HEARTBEAT:  # Its answer may overtake, or lag behind, that of a pull.
                self.bookmark = statement.bookmark
        else:
            self.trust.accept_unsigned()
        return response

    def _credentials(self, path: str, body: bytes, nonce: str, bookmark: str) -> dict[str, str]:
        now = time.time() - self.clock_ahead
        details = {"nonce": nonce, "activity": self.activity or "", "bookmark": bookmark}
        headers = {
            flower.KEY_HEADER: b64encode(self._public_key).decode(),
            flower.STATEMENT_HEADER: sign_statement(
                self._key, f"{path} {self._epoch}", body, time=now, **details
            ),
        }
        if self.trust.pinned_key is None:  # The coordinator may be of release 0.1.0.
            timestamp = datetime.fromtimestamp(now, UTC).isoformat().replace("+00:00", flower.SIGNS_CALLS)
            headers[flower.TIMESTAMP_HEADER] = timestamp
            headers[flower.TIMESTAMP_SIGNATURE_HEADER] = b64encode(
                sign(self._key, timestamp.encode())
            ).decode()
        return headers

    def _learn_epoch_and_time(self, headers: httpx.Headers) -> None:
        self._epoch = headers.get(flower.EPOCH_HEADER, "")
        with suppress(ValueError):
            self.clock_ahead = time.time() - parsedate_to_datetime(headers.get("date", "")).timestamp()


def _pieces(body: bytes) -> Iterator[bytes]:
    """httpx copies all that is left of a body after each TLS record, which is quadratic in its size."""
    return (body[start : start + _PIECE_BYTES] for start in range(0, len(body), _PIECE_BYTES))
