"""Says why a call to the coordinator failed, and what to do about it."""

import socket
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from typing import Literal

import httpx

from fedsurv_client.node.route import Route
from fedsurv_client.node.trust import PINNED_KEY
from fedsurv_common.flower import ACTIVATE, PUSH
from fedsurv_common.signing import NotAuthentic

Stage = Literal["name resolution", "proxy", "connection", "TLS", "admission", "signatures"]

_OUT_OF_DATE = (9, 10)
"""OpenSSL's codes for a certificate that is not yet valid, or has expired."""


@dataclass(frozen=True)
class Failure:
    stage: Stage
    advice: str


def explain(error: Exception, route: Route) -> Failure:
    """For one of fleet.py's CALL_FAILURES: the stage at which the call failed, and the remedy."""
    if isinstance(error, httpx.HTTPStatusError):
        return _explain_refusal(error.response, route)
    if isinstance(error, NotAuthentic):
        return Failure(
            "signatures",
            f"An answer from {route.address} was refused: {error}. Something on the way changes what "
            "passes, or poses as the coordinator. Only if the operator confirms a new key, or a return to "
            f"release 0.1.0, delete {PINNED_KEY} and restart the site.",
        )
    if isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout) and error.request.url.path == PUSH:
        return Failure(
            "connection", f"A reply did not reach {route.address}: the line is broken, or slower than 5 kB/s."
        )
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


def _explain_refusal(response: httpx.Response, route: Route) -> Failure:
    if response.status_code == HTTPStatus.FORBIDDEN:
        return Failure(
            "admission",
            "The coordinator has not admitted this site, or has removed it. Send application.toml to the "
            "operator, who runs `fedsurv coordinator admit`.",
        )
    if response.status_code != HTTPStatus.UNAUTHORIZED:
        return _stranger(route)
    if response.request.url.path == ACTIVATE:
        return Failure(
            "admission",
            "The coordinator refuses this site's signature, and its log says why. A device that inspects TLS "
            "must pass on the body, and each header that begins with fedsurv- or flwr-, unchanged.",
        )
    return Failure(
        "connection", "The coordinator no longer knows this connection, as happens when it restarts."
    )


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
