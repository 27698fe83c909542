"""Network addresses, written as HOST:PORT."""

import ipaddress
import re
from contextlib import suppress
from urllib.parse import urlsplit


def split_address(address: str) -> tuple[str, int]:
    """The host and port of `host:port`, or of `[IPv6 address]:port`."""
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and re.fullmatch(r"[\w.:\[\]-]+", address, re.ASCII):
            return parts.hostname, parts.port
    raise ValueError("should be a host and a port, such as fedsurv.example.org:443")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
