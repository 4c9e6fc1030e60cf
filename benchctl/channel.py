"""Messages between the coordinator and a worker: a length, then plain values in marshal's format.

marshal is built into the interpreter, whereas importing json would add half to a worker's start.
"""

from __future__ import annotations

import marshal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any

    Message = dict[str, Any]

# A worker's first line. Whatever comes before it was printed while the interpreter started.
GREETING = b"\0benchctl worker\n"
_MARSHAL_VERSION = 4  # Read alike by every Python since 3.4.
_LENGTH_BYTES = 8


def send(stream: IO[bytes], message: Message) -> None:
    body = marshal.dumps(message, _MARSHAL_VERSION)
    stream.write(len(body).to_bytes(_LENGTH_BYTES, "big") + body)
    stream.flush()


def receive(stream: IO[bytes]) -> Message | None:
    """The next message, or None once the other side has gone."""
    length = int.from_bytes(stream.read(_LENGTH_BYTES), "big")
    body = stream.read(length)
    if not body or len(body) < length:
        return None
    message: Message = marshal.loads(body)
    return message
