"""How a study and the switchboard talk on their Unix socket: a JSON note, then a payload.

A study sends `ask` (sites, limit, and the request), `report` (progress) or `status`. The switchboard
sends `reply` (site, and the reply), `fault` (reason), `pulse` (who is working) or `status`.
"""

import json
import struct
from asyncio import StreamReader
from typing import Any, BinaryIO

Note = dict[str, Any]

_SIZES = struct.Struct(">IQ")


def frame(note: Note, payload: bytes = b"") -> list[bytes]:
    """The parts to write. They stay apart because joining them would copy the payload."""
    text = json.dumps(note).encode()
    head = _SIZES.pack(len(text), len(payload)) + text
    return [head, payload] if payload else [head]


def read_frame(file: BinaryIO) -> tuple[Note, bytes]:
    def exactly(size: int) -> bytes:
        if len(part := file.read(size)) < size:
            raise ConnectionResetError
        return part

    note_size, payload_size = _SIZES.unpack(exactly(_SIZES.size))
    return json.loads(exactly(note_size)), exactly(payload_size)


async def receive_frame(reader: StreamReader) -> tuple[Note, bytes]:
    note_size, payload_size = _SIZES.unpack(await reader.readexactly(_SIZES.size))
    return json.loads(await reader.readexactly(note_size)), await reader.readexactly(payload_size)
