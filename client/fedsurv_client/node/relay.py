"""`fedsurv site serve`: answers a stock SuperNode's ClientApp, over gRPC on a Unix socket.

Whatever code the SuperNode runs, it can only pass on requests that the coordinator signed.
The methods take and return plain bytes, so the ClientApp needs no generated code and no fedsurv.
"""

import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from fedsurv_client.folder import SiteFolder
from fedsurv_client.node import presence
from fedsurv_client.node.responder import Respond, Responder
from fedsurv_client.node.trust import CoordinatorTrust
from fedsurv_common.enrolment import node_key
from fedsurv_common.errors import FedsurvError
from fedsurv_common.flower import HEARTBEAT_SECONDS
from fedsurv_common.signing import NotAuthentic, digest, enclose, open_enclosed, sign_statement
from fedsurv_common.sockets import unix_address

log = logging.getLogger(__name__)

_LARGEST_REQUEST = 2**30


def serve_relay(folder: SiteFolder, respond: Respond, socket: Path) -> None:
    if socket.exists() and not socket.is_socket():
        raise FedsurvError(f"{socket} exists and is not a socket. Choose another path with --socket.")
    server = grpc.server(
        ThreadPoolExecutor(4),
        [_Methods(folder, respond).handlers()],
        options=[("grpc.max_receive_message_length", _LARGEST_REQUEST)],
    )
    with presence.claim(folder.path), unix_address(socket) as address:
        umask = os.umask(0o117)
        try:
            server.add_insecure_port(f"unix:{address}")  # The socket's owner and group guard it.
        except RuntimeError as error:
            raise FedsurvError(f"Cannot make the socket {socket}. Make its folder writable.") from error
        finally:
            os.umask(umask)
        server.start()
        log.info("%s is answering at %s.", folder.name, socket)
        try:
            while True:
                presence.note(folder.path, "last-alive")
                presence.note(folder.path, "last-relaying")
                time.sleep(HEARTBEAT_SECONDS)
        finally:
            presence.forget(folder.path, "last-alive")
            presence.forget(folder.path, "last-relaying")
            server.stop(grace=None).wait()


class _Methods:
    def __init__(self, folder: SiteFolder, respond: Respond) -> None:
        self._responder = Responder(folder, respond)
        self._key = node_key(folder.keys)
        self._public_key = folder.application.node_key.encode()
        self._trust = CoordinatorTrust(folder.path)
        self._one_at_a_time = threading.Lock()
        self._last_trouble = ""

    def handlers(self) -> grpc.GenericRpcHandler:
        methods = {
            "Identify": self._identify,
            "Respond": self._respond_unsigned,
            "RespondSigned": self._respond_signed,
        }
        handlers = {name: self._guarded(method) for name, method in methods.items()}
        return grpc.method_handlers_generic_handler("fedsurv.Site", handlers)

    def _identify(self, challenge: bytes) -> bytes:
        if not challenge:  # From a coordinator of release 0.1.0.
            return self._public_key
        return enclose(sign_statement(self._key, f"identify {digest(challenge)}", b""), b"")

    def _respond_unsigned(self, request: bytes) -> bytes:
        self._trust.accept_unsigned()
        return self._responder.respond(request, "")[0]

    def _respond_signed(self, enclosed: bytes) -> bytes:
        statement, request = open_enclosed(enclosed, f"request {digest(self._public_key)}")
        self._trust.accept(statement.key)
        reply, bookmark = self._responder.respond(request, statement.bookmark)
        return enclose(sign_statement(self._key, f"reply {digest(request)}", reply, bookmark=bookmark), reply)

    def _guarded(self, method: Callable[[bytes], bytes]) -> "grpc.RpcMethodHandler[bytes, bytes]":
        """gRPC would send an exception's text, which may quote data."""

        def handle(request: bytes, context: grpc.ServicerContext) -> bytes:
            try:
                with self._one_at_a_time:
                    answer = method(request)
            except NotAuthentic as error:
                log.warning("Refused a request: %s.", error, extra={"event": "key_refused"})
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "")
            except OSError as error:
                if str(error) != self._last_trouble:  # The coordinator asks again and again.
                    self._last_trouble = str(error)
                    log.error("Nothing is sent until this is mended: %s", error, extra={"event": "stopped"})
                context.abort(grpc.StatusCode.UNAVAILABLE, "")
            except Exception:
                log.exception("A request failed. The coordinator learns only that.")
                context.abort(grpc.StatusCode.INTERNAL, "")
            if method != self._identify:
                self._last_trouble = ""
            return answer

        return grpc.unary_unary_rpc_method_handler(handle)
