"""Says why a call to the coordinator failed, and what to do about it."""

import socket
import ssl
import time
from collections.abc import Iterator
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Literal

import httpx

from fedsurv_client.node.route import Route

Stage = Literal["name resolution", "proxy", "connection", "TLS", "clock", "admission"]

# Flower accepts signatures from 5 s ahead to 305 s behind. The Date header is good to 2 s.
_MOST_AHEAD = 5
_MOST_BEHIND = 240
_OUT_OF_DATE = (9, 10)
"""OpenSSL's codes for a certificate that is not yet valid, or has expired."""


@dataclass(frozen=True)
class Failure:
    stage: Stage
    advice: str


def explain(error: Exception, route: Route) -> Failure:
    if isinstance(error, httpx.HTTPStatusError):
        return _explain_refusal(error.response, route)
    if isinstance(error, httpx.ProxyError):
        return Failure(
            "proxy",
            f"The proxy refused the connection ({str(error)!a}). Have it allow CONNECT to {route.address}. "
            'If it wants a password, set proxy = "http://user:password@host:port" in site.toml.',
        )
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLError) and isinstance(error, httpx.ConnectError):
            return _explain_tls(cause, route)
        if isinstance(cause, socket.gaierror):
            name = "the proxy" if route.proxy else route.address
            return Failure(
                "name resolution",
                f"The name of {name} cannot be resolved. Check its spelling and this machine's DNS. "
                "If only a proxy can reach outside, set proxy in site.toml.",
            )
    if not isinstance(error, httpx.TransportError):
        return _stranger(route)
    if route.proxy and isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return Failure(
            "proxy", "No connection through the proxy. Check its host and port in site.toml or HTTPS_PROXY."
        )
    return Failure(
        "connection",
        f"{route.address} does not answer. Ask the operator whether `fedsurv coordinator serve` is running, "
        "and have the firewall allow outgoing TCP to that address, or set proxy in site.toml.",
    )


def check_clock(headers: httpx.Headers) -> Failure | None:
    try:
        ahead = time.time() - parsedate_to_datetime(headers.get("date", "")).timestamp()
    except ValueError:
        return None
    if -_MOST_BEHIND < ahead < _MOST_AHEAD:
        return None
    return Failure(
        "clock",
        f"This machine's clock is {abs(ahead):.0f} s {'ahead of' if ahead > 0 else 'behind'} the "
        "coordinator's. Set both clocks by NTP.",
    )


def _explain_refusal(response: httpx.Response, route: Route) -> Failure:
    if response.status_code == HTTPStatus.FORBIDDEN:
        return check_clock(response.headers) or Failure(
            "admission",
            "The coordinator has not admitted this site, or has removed it. Send application.toml to the "
            "operator, who runs `fedsurv coordinator admit`.",
        )
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        return check_clock(response.headers) or Failure(
            "connection", "The coordinator no longer knows this connection, as happens when it restarts."
        )
    return _stranger(route)


def _explain_tls(error: ssl.SSLError, route: Route) -> Failure:
    if not isinstance(error, ssl.SSLCertVerificationError):
        return Failure(
            "TLS", f"The TLS handshake with {route.address} failed. Check that no firewall cuts it off."
        )
    remedy = (
        "Check this machine's date; if it is right, ask the operator to run `fedsurv coordinator renew`."
        if error.verify_code in _OUT_OF_DATE
        else "If your network inspects TLS, name its authority's PEM file as extra_authority in site.toml. "
        "Otherwise ask the operator whether your invitation is the current one."
    )
    return Failure(
        "TLS", f"The certificate at {route.address} is refused: {error.verify_message.rstrip('.')}. {remedy}"
    )


def _stranger(route: Route) -> Failure:
    return Failure(
        "connection",
        f"What answers at {route.address} is not a working fedsurv coordinator. "
        "Ask the operator to check the address and the coordinator's log.",
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
