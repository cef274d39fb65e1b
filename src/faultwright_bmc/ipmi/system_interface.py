"""Exchanges IPMI messages with `ipmi_sim` as a virtual machine's host would, in the framing that it calls VM.

The simulator's other framings, such as terminal mode, never send a reply.
"""

import re
import socket

Command = tuple[int, int]
"""IPMI's network function and command."""

_END_OF_MESSAGE, _END_OF_SIGNAL, _ESCAPE = b"\xa0", b"\xa1", b"\xaa"


def exchange(connection: socket.socket, command: Command, data: bytes) -> bytes:
    """The reply, from its completion code on. Raises `OSError` if none comes."""
    request = bytes([0, command[0] << 2, command[1], *data])
    request += bytes([-sum(request) % 256])
    escaped = re.sub(b"[\xa0\xa1\xaa]", lambda found: _ESCAPE + bytes([found[0][0] | 0x10]), request)
    connection.sendall(escaped + _END_OF_MESSAGE)
    received = b""
    while _END_OF_MESSAGE not in received:
        if not (more := connection.recv(4096)):
            raise ConnectionError("the connection was closed")
        received += more
    # Signals, such as its version or a call for attention, may come first.
    frame = received.partition(_END_OF_MESSAGE)[0].rpartition(_END_OF_SIGNAL)[2]
    return re.sub(_ESCAPE + b"(.)", lambda found: bytes([found[1][0] & ~0x10]), frame)[3:-1]
