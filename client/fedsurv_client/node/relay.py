"""`fedsurv site serve`: answers a stock SuperNode's ClientApp, over gRPC on a Unix socket.

Whatever code the SuperNode runs, it can only put requests to the site's policy, as a coordinator can.
Both methods take and return plain bytes, so the ClientApp needs no generated code and no fedsurv.
"""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from fedsurv_client.folder import SiteFolder
from fedsurv_client.node import presence
from fedsurv_common.errors import FedsurvError
from fedsurv_common.sockets import unix_address

log = logging.getLogger(__name__)

_LARGEST_REQUEST = 2**30


def serve_relay(folder: SiteFolder, respond: Callable[[bytes], bytes], socket: Path) -> None:
    node_key = folder.application.node_key.encode()
    one_at_a_time = threading.Lock()

    def identify(_: bytes, context: grpc.ServicerContext) -> bytes:
        return node_key

    def answer(request: bytes, context: grpc.ServicerContext) -> bytes:
        # gRPC would send an exception's text, which may quote data.
        try:
            with one_at_a_time:
                return respond(request)
        except OSError as error:
            log.error("Nothing is sent until this is mended: %s", error)
            context.abort(grpc.StatusCode.UNAVAILABLE, "")
        except Exception:
            log.exception("A request failed. The coordinator learns only that.")
            context.abort(grpc.StatusCode.INTERNAL, "")

    if socket.exists() and not socket.is_socket():
        raise FedsurvError(f"{socket} exists and is not a socket. Choose another path with --socket.")
    handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        "Identify": grpc.unary_unary_rpc_method_handler(identify),
        "Respond": grpc.unary_unary_rpc_method_handler(answer),
    }
    server = grpc.server(
        ThreadPoolExecutor(4),
        [grpc.method_handlers_generic_handler("fedsurv.Site", handlers)],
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
            server.wait_for_termination()
        finally:
            server.stop(grace=None).wait()
