"""Motion JPEG as RFC 2435 packs it: scan data alone, from which the JPEG's headers are made again."""

import struct

import av

HEADER = struct.Struct(">IBBBB")
"""The fragment's offset, the type, the quality, and width and height in blocks of 8 pixels."""
TABLES = struct.Struct(">xBH")
OWN_TABLES = 255

_WITH_RESTARTS = 64
_SAMPLING = {0: 0x21, 1: 0x22}
# The luminance and chrominance quantisers of the JPEG standard's annex K, in zigzag order.
_QUANTISERS = bytes.fromhex(
    "100b0c0e0c0a100e0d0e1211101318281a181616183123251d283a333d3c3933"
    "383740485c4e404457453738506d51575f626768673e4d71797064785c656763"
    "1112121815182f1a1a2f634238426363"
).ljust(128, b"\x63")


class JpegAssembler:
    """Its methods raise ValueError for what cannot be part of a picture."""

    def __init__(self) -> None:
        self._tables: dict[int, bytes] = {}
        self._head, self._scan = b"", bytearray()

    def add(self, payload: bytes) -> bool:
        """Say whether the fragment begins a picture or goes on where the last one ended."""
        try:
            offset, kind, quality, width, height = HEADER.unpack_from(payload)
            at = HEADER.size + (4 if kind & _WITH_RESTARTS else 0)
            if offset & 0xFFFFFF == 0:
                self._head, self._scan = b"", bytearray()
                tables, end = self._quantisers(quality, payload, at)
                restarts = _segment(0xDD, payload[at - 4 : at - 2]) if kind & _WITH_RESTARTS else b""
                self._head = _head(tables, restarts, _SAMPLING[kind & ~_WITH_RESTARTS], width * 8, height * 8)
                at = end
        except (struct.error, KeyError) as error:
            raise ValueError("not an RFC 2435 header") from error
        if not self._head or offset & 0xFFFFFF != len(self._scan):
            self.discard()
            return False
        self._scan += payload[at:]
        return True

    def discard(self) -> None:
        self._head = b""

    def decode(self) -> av.VideoFrame:
        head, self._head = self._head, b""
        codec = av.CodecContext.create("mjpeg", "r")
        assert isinstance(codec, av.VideoCodecContext)
        codec.options, codec.thread_count = {"err_detect": "explode"}, 1
        try:
            # With no Huffman tables in the picture, the decoder takes the standard ones, as RFC 2435 wants.
            return codec.decode(av.Packet(head + self._scan + b"\xff\xd9"))[0]
        except (av.FFmpegError, IndexError) as error:
            raise ValueError("not a JPEG") from error

    def _quantisers(self, quality: int, payload: bytes, at: int) -> tuple[bytes, int]:
        if 0 < quality < 100:
            percent = 5000 // quality if quality < 50 else 200 - 2 * quality
            return bytes(min(max((step * percent + 50) // 100, 1), 255) for step in _QUANTISERS), at
        precision, length = TABLES.unpack_from(payload, at)
        at += TABLES.size
        if quality < 128 or precision or length not in (0, 64, 128) or at + length > len(payload):
            raise ValueError("quantisers that baseline JPEG cannot have")
        if length:
            self._tables[quality] = (payload[at : at + length] * 2)[:128]
        return self._tables[quality], at + length


def _segment(marker: int, content: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def _head(tables: bytes, restarts: bytes, sampling: int, width: int, height: int) -> bytes:
    components = bytes([3, 1, sampling, 0, 2, 0x11, 1, 3, 0x11, 1])
    return (
        b"\xff\xd8"
        + _segment(0xDB, b"\0" + tables[:64] + b"\1" + tables[64:])
        + restarts
        + _segment(0xC0, struct.pack(">BHH", 8, height, width) + components)
        + _segment(0xDA, bytes([3, 1, 0, 2, 0x11, 3, 0x11, 0, 63, 0]))
    )
