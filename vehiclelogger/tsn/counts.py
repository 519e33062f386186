"""What became of each stream's packets, as runs record it."""

import json
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from vehiclelogger.runs.manifest import SIGNALS_TRACK
from vehiclelogger.runs.messages import LOGGER_CLOCK, Record
from vehiclelogger.runs.records import json_schema

if TYPE_CHECKING:
    from vehiclelogger.runs.reader import Run

COUNTS_STREAM = "tsn"
NO_STREAM = "other"
"""Stands for the packets that cannot be put down to a stream."""
KINDS = (
    "received",
    "lost",
    "late",
    "duplicate",
    "malformed",
    "restarts",
    "ignored",
    "dropped_pictures",
    "kernel_drops",
)

_SCHEMA = json_schema("fleetloop.TsnCounts", {"stream": "string"} | dict.fromkeys(KINDS, "integer"))


def to_record(stream: str, counts: Counter[str], time_ns: int) -> Record:
    """`counts` are those since the stream's last record, so that the records of any stretch of time add up."""
    data = json.dumps({"stream": stream} | {kind: counts[kind] for kind in KINDS}).encode()
    return Record(COUNTS_STREAM, LOGGER_CLOCK, time_ns, time_ns, _SCHEMA, data)


def totals(run: "Run") -> dict[str, dict[str, int]]:
    """A run's counts, by stream id or by link."""
    sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for file in run.files(SIGNALS_TRACK):
        for record in run.read_file(file, {COUNTS_STREAM}):
            if isinstance(record, Record) and record.schema.name == _SCHEMA.name:
                counts = json.loads(record.data)
                sums[counts.pop("stream")].update(counts)
    return {stream: {kind: counts[kind] for kind in KINDS} for stream, counts in sorted(sums.items())}
