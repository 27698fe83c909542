"""What a site's node and the coordinator's gateway agree on: Flower's Fleet API, and our additions to it."""

import os
from typing import Literal

ACTIVATE = "/v1/fleet/activate-node"
HEARTBEAT = "/v1/fleet/send-node-heartbeat"
PULL = "/v1/fleet/pull-messages"
PUSH = "/v1/fleet/push-messages"
MEDIA_TYPE = "application/protobuf"

KEY_HEADER = "flwr-public-key"
TIMESTAMP_HEADER = "flwr-timestamp"
TIMESTAMP_SIGNATURE_HEADER = "flwr-signature"
"""Flower's own authentication, which signs the time alone. Only release 0.1.0 relies on it."""
SIGNS_CALLS = "Z"
"""A site that signs whole calls ends Flower's timestamp with this, where release 0.1.0 writes +00:00.

The timestamp is signed, so nobody in between can pass such a site off as an older one.
"""

STATEMENT_HEADER = "fedsurv-statement"
"""Holds a signed statement about the call or the answer. See signing.py."""
EPOCH_HEADER = "fedsurv-epoch"
"""A random name that the coordinator draws each time it starts, so that no earlier call can be replayed."""
VERSION_HEADER = "fedsurv-version"
APPLICATION_HEADER = "fedsurv-application"
"""Tells a site the fingerprint of the application under which it was admitted."""

THEN_PULL_HEADER = "fedsurv-then-pull"
"""Makes a push a pull as well, which saves each round a trip there and back. On the answer, it says that the
body is that of a pull. Release 0.1.0 ignores it."""

RECORD = "fedsurv"
FIELD = "payload"
"""A Flower message holds one record, with one field of bytes."""

HOLD_SECONDS = 15.0
"""How long the gateway keeps a pull open for lack of requests. Proxies commonly allow 30 s or more."""

LINGER_SECONDS = 3.0
"""How long it keeps a push open for the study's next request."""

HEARTBEAT_SECONDS = 5.0
"""How often a site that is working on a request says so."""

NODE_INTERVAL = 30.0
"""The heartbeat interval declared to Flower, which takes a node for offline after twice this."""

CLOCK_TOLERANCE = 300.0
"""How many seconds the time on a call may differ from the coordinator's, either way."""

Activity = Literal["receiving", "computing", "sending"]


def keep_flower_offline() -> None:
    """Turn off Flower's telemetry and update check. It reads these variables when it is imported."""
    os.environ.update(FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1")
