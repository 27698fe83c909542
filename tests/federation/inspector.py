"""A device that inspects TLS, on loopback. A test may have it change, hold back or repeat what passes."""

import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from fedsurv_server.federation import certificates
from tests.federation.proxy import CREDENTIALS, proxy_to


@dataclass
class Passage:
    """A call or its answer."""

    path: str
    headers: dict
    body: bytes


class Inspector:
    def __init__(self, lab, client):
        self.lab = lab
        self.client = client
        self.calls = []
        self.on_call = self.on_answer = lambda passage: None

    def forward(self, call):
        headers = {name: value for name, value in call.headers.items() if name != "content-length"}
        return self.client.post(call.path, headers=headers, content=call.body)

    def new_site(self, name):
        return self.lab.new_site(name, proxy=self.proxy, extra_authority=self.authority)


@contextmanager
def inspecting(lab, folder):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            headers = {name.lower(): value for name, value in self.headers.items()}
            call = Passage(self.path, headers, self.rfile.read(int(headers["content-length"])))
            inspector.on_call(call)
            inspector.calls.append(call)
            response = inspector.forward(call)
            answer = Passage(self.path, dict(response.headers), response.content)
            inspector.on_answer(answer)
            with suppress(OSError):
                self.send_response_only(response.status_code)
                for name, value in (answer.headers | {"content-length": len(answer.body)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.body)

    authority = certificates.new_authority()
    (bundle := folder / "inspector.pem").write_bytes(certificates.issue(authority, "127.0.0.1"))
    trust = ssl.create_default_context(cadata=lab.folder.invitation.authority)
    with (
        httpx.Client(
            base_url=f"https://127.0.0.1:{lab.port}", verify=trust, trust_env=False, timeout=30
        ) as client,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
        proxy_to(server.server_port) as (port, _),
    ):
        server.socket = certificates.server_context(bundle).wrap_socket(server.socket, server_side=True)
        inspector = Inspector(lab, client)
        inspector.proxy = f"http://{CREDENTIALS}@127.0.0.1:{port}"
        inspector.authority = folder / "inspector-authority.pem"
        inspector.authority.write_text(certificates.public_part(authority))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield inspector
        finally:
            server.shutdown()
