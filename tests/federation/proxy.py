"""A CONNECT proxy on loopback that wants a password, and can itself speak TLS."""

import asyncio
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress

CREDENTIALS = "nurse:secret"


@contextmanager
def proxy_to(port, tls=None):
    """Yields the proxy's port and the list of addresses asked for. All tunnels lead to `port`."""
    asked = []

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def attend(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        if b64encode(CREDENTIALS.encode()) not in head:
            writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            writer.close()
            return
        asked.append(head.split()[1].decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async def finish():
        server.close()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
        await asyncio.sleep(0.05)  # Closing TLS takes a few more turns of the loop.

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(attend, "127.0.0.1", 0, ssl=tls))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield server.sockets[0].getsockname()[1], asked
    finally:
        asyncio.run_coroutine_threadsafe(finish(), loop).result(30)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
