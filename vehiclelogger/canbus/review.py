"""The faults of a DBC that lie between its lines: repeated names and ids, broken multiplexing, overlaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vehiclelogger.canbus.layouts import MAX_EXTENDED_ID, MessageLayout, SignalLayout, first_bit

MAX_NESTING = 8
MAX_PAGES = 200_000
"""cantools prepares each multiplexed signal once for every combination of its selectors' values."""


class BeyondLimitError(Exception):
    pass


@dataclass(frozen=True)
class Repair:
    line: int
    action: str
    """The same words for every fault of a kind."""
    subject: str = ""


def review(messages: Sequence[MessageLayout]) -> Iterator[Repair]:
    """Also settles which selector each multiplexed signal follows."""
    names: set[str] = set()
    ids: set[tuple[int, bool]] = set()
    pages = 0
    for message in messages:
        if message.name in names:
            yield Repair(message.line, "kept a second message of the same name", message.name)
        if (message.frame_id, message.is_extended) in ids:
            yield Repair(message.line, "kept a second message with the same id", message.name)
        names.add(message.name)
        ids.add((message.frame_id, message.is_extended))
        yield from _repeated_signals(message)
        selectors = {signal.name: signal for signal in reversed(message.signals) if signal.is_selector}
        yield from _settle_multiplexing(message, selectors)
        pages += sum(_combinations(signal, selectors) for signal in message.signals if signal.pages)
        if pages > MAX_PAGES:
            raise BeyondLimitError(
                f"has over {MAX_PAGES:,} multiplexer values, at {message.name}. Narrow its SG_MUL_VAL_ ranges."
            )
        if message.frame_id <= MAX_EXTENDED_ID:
            yield from _misplaced_signals(message)


def _repeated_signals(message: MessageLayout) -> Iterator[Repair]:
    names: set[str] = set()
    for signal in message.signals:
        if signal.name in names:
            yield Repair(signal.line, "kept a second signal of the same name", f"{message.name}.{signal.name}")
        names.add(signal.name)


def _settle_multiplexing(message: MessageLayout, selectors: dict[str, SignalLayout]) -> Iterator[Repair]:
    roots = [signal.name for signal in selectors.values() if not signal.pages]
    latest_root = roots[-1] if roots else None
    for signal in message.signals:
        signal.is_selector = selectors.get(signal.name) is signal
        if signal.is_selector and not signal.pages:
            latest_root = signal.name
        if signal.pages and signal.selector not in selectors:
            if latest_root and (signal.selector or len(roots) > 1):
                yield Repair(signal.line, "took the nearest multiplexer for a signal that names none", signal.name)
            signal.selector = latest_root
    for signal in message.signals:
        if signal.pages and (signal.selector is None or len(_chain(signal, selectors)) > MAX_NESTING):
            yield Repair(signal.line, "read a signal from every frame, as it has no usable multiplexer", signal.name)
            signal.selector, signal.pages = None, []


def _chain(signal: SignalLayout, selectors: dict[str, SignalLayout]) -> list[SignalLayout]:
    """The signal and those of its selectors that are multiplexed themselves. A loop ends beyond MAX_NESTING."""
    chain: list[SignalLayout] = []
    while signal.selector is not None and len(chain) <= MAX_NESTING:
        chain.append(signal)
        signal = selectors[signal.selector]
    return chain


def _combinations(signal: SignalLayout, selectors: dict[str, SignalLayout]) -> int:
    count = 1
    for link in _chain(signal, selectors):
        count *= sum(span.stop - span.start for span in link.pages)
    return count


def _misplaced_signals(message: MessageLayout) -> Iterator[Repair]:
    taken: dict[tuple[object, ...], int] = {}
    always = (None,)
    # The signals that are always present come first: each page is then checked against them and itself.
    for signal in sorted(message.signals, key=lambda signal: bool(signal.pages)):
        name, page = f"{message.name}.{signal.name}", (signal.selector, *signal.pages)
        bits = _occupied_bits(signal)
        if bits >> 8 * message.length:
            yield Repair(signal.line, "kept a signal that ends beyond its message", name)
        elif bits & taken.get(page, taken.get(always, 0)):
            yield Repair(signal.line, "kept a signal that overlaps another", name)
        taken[page] = bits | taken.get(page, taken.get(always, 0))


_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def _occupied_bits(signal: SignalLayout) -> int:
    bits = (1 << signal.length) - 1 << first_bit(signal.start, signal.is_big_endian)
    if not signal.is_big_endian:
        return bits
    return int.from_bytes(bits.to_bytes(bits.bit_length() // 8 + 1, "little").translate(_MIRRORED), "little")
