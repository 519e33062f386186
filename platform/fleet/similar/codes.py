"""Vectors as they are stored, and codes of one bit a dimension from which their similarity to a query is estimated.

Road scenes are all much alike, so the signs of their vectors would say little. A code holds the signs of what sets a
frame apart from the mean of its own video file, and a scale, as in RaBitQ but without its rotation. Nothing is trained,
so no code goes out of date as the fleet grows, and none holds a trace of another run.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

STORED = np.dtype("<f2")
_CENTRE_STEPS = 127
_WORD_BITS = 16
_SIGNS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little") * np.float32(2) - 1


def vectors_of(stored: Iterable[bytes | memoryview]) -> Vectors:
    """At least one, as (frame, dimension)."""
    rows = list(stored)
    return np.frombuffer(b"".join(rows), STORED).reshape(len(rows), -1).astype(np.float32)


def centres_of(stored: Iterable[bytes | memoryview]) -> NDArray[np.int8]:
    rows = list(stored)
    return np.frombuffer(b"".join(rows), np.int8).reshape(len(rows), -1)


def encode(vectors: Vectors) -> tuple[bytes, bytes]:
    """The centre and the codes of one file's vectors, each of length 1."""
    steps = np.rint(vectors.mean(axis=0) * _CENTRE_STEPS).astype(np.int8)
    centre = steps / np.float32(_CENTRE_STEPS)
    apart = vectors - centre
    codes = np.zeros(len(vectors), _record(len(centre)))
    codes["signs"] = np.packbits(_padded(apart) > 0, axis=1, bitorder="little").view("<u2")
    codes["scale"] = np.square(apart).sum(axis=1) / np.maximum(np.abs(apart).sum(axis=1), 1e-9)
    # This makes the estimate exact for a query at the centre, so that its error shrinks with the distance from there.
    codes["shift"] = apart @ centre - codes["scale"] * (np.where(apart > 0, 1, -1) @ centre)
    return steps.tobytes(), codes.tobytes()


@dataclass(frozen=True)
class Query:
    vector: Vectors
    tables: NDArray[np.float32]
    """For each word of a code and each value of that word, the vector's product with those signs."""

    @classmethod
    def of(cls, vector: Vectors) -> "Query":
        by_byte = _padded(vector).reshape(-1, 8) @ _SIGNS_OF_BYTE.T
        return cls(vector, (by_byte[1::2, :, None] + by_byte[::2, None, :]).reshape(-1, 2**_WORD_BITS))


@dataclass(frozen=True)
class Codes:
    """Of some files, end to end."""

    centres: NDArray[np.int8]
    counts: NDArray[np.intp]
    """How many frames each file has."""
    signs: NDArray[np.uint16]
    """(word, frame), so that one table serves many frames while it is in the processor's cache."""
    scales: NDArray[np.float32]
    shifts: NDArray[np.float32]

    @classmethod
    def of(cls, centres: list[bytes], codes: list[bytes]) -> "Codes":
        record = _record(len(centres[0]))
        joined, counts = np.frombuffer(b"".join(codes), record), np.array([*map(len, codes)]) // record.itemsize
        return cls(
            centres_of(centres), counts, joined["signs"].T.copy(), joined["scale"].copy(), joined["shift"].copy()
        )

    def only(self, files: NDArray[np.bool_]) -> "Codes":
        frames = np.repeat(files, self.counts)
        signs = self.signs.compress(frames, axis=1)
        return Codes(self.centres[files], self.counts[files], signs, self.scales[frames], self.shifts[frames])

    def estimate(self, query: Query) -> NDArray[np.float32]:
        """Each frame's cosine similarity, roughly."""
        total = np.zeros(len(self.scales), np.float32)
        for table, words in zip(query.tables, self.signs, strict=True):
            total += table.take(words, mode="wrap")  # The default mode checks each index, slowly.
        of_centres = self.centres.astype(np.float32) @ (query.vector / _CENTRE_STEPS)
        return total * self.scales + self.shifts + np.repeat(of_centres, self.counts)


def _record(dimensions: int) -> np.dtype[np.void]:
    return np.dtype([("signs", "<u2", (-(-dimensions // _WORD_BITS),)), ("scale", "<f4"), ("shift", "<f4")])


def _padded(vectors: Vectors) -> Vectors:
    return np.pad(vectors, [(0, 0)] * (vectors.ndim - 1) + [(0, -vectors.shape[-1] % _WORD_BITS)])
