"""What a site's node and the coordinator's gateway agree on, beyond Flower's Fleet API."""

import os

VERSION_HEADER = "fedsurv-version"
APPLICATION_HEADER = "fedsurv-application"
"""Tells a site the fingerprint of the application under which it was admitted."""

RECORD = "fedsurv"
FIELD = "payload"
"""A Flower message holds one record, with one field of bytes."""

HOLD_SECONDS = 15.0
"""How long the gateway keeps a pull open for lack of requests. Proxies commonly allow 30 s or more."""

HEARTBEAT_SECONDS = 5.0
"""How often a site that is working on a request says so."""

NODE_INTERVAL = 30.0
"""The heartbeat interval declared to Flower, which takes a node for offline after twice this."""


def keep_flower_offline() -> None:
    """Turn off Flower's telemetry and update check. It reads these variables when it is imported."""
    os.environ.update(FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1")
