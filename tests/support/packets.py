"""DNS queries and TLS hellos, made by hand so that any part can be wrong."""

import ssl
import struct
from contextlib import suppress
from itertools import pairwise


def query(labels, number=7, flags=0x0100, kind=1):
    name = b"".join(bytes([len(label)]) + label for label in labels) + b"\0"
    return struct.pack("!6H", number, flags, 1, 0, 0, 0) + name + struct.pack("!HH", kind, 1)


def field(size, data):
    return len(data).to_bytes(size) + data


def naming(*names, kind=0):
    """The extension that names servers."""
    return b"\0\0" + field(2, field(2, b"".join(bytes([kind]) + field(2, name) for name in names)))


def message(*extensions, tail=b""):
    fixed = b"\3\3" + bytes(32) + field(1, b"") + field(2, b"\x13\1") + field(1, b"\0")
    return b"\1" + field(3, fixed + field(2, b"".join(extensions)) + tail)


def records(data, cuts=()):
    edges = sorted({0, len(data), *(cut for cut in cuts if cut < len(data))})
    pieces = (data[start:end] for start, end in pairwise(edges))
    return b"".join(b"\x16\3\1" + field(2, piece) for piece in pieces)


def openssl_hello(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


class OpenSSLServer:
    """The oracle for a hello: the name that a real server reads in it."""

    def __init__(self):
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.sni_callback = lambda _, name, __: self._names.append(name)

    def name_in(self, data):
        self._names = [None]
        (received := ssl.MemoryBIO()).write(data)
        with suppress(ssl.SSLError):
            self._context.wrap_bio(received, ssl.MemoryBIO(), server_side=True).do_handshake()
        return self._names[-1]
