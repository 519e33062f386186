"""Cuts the text of a DBC into statements without trusting its semicolons or quotes, so that a fault stays local."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_START = re.compile(
    r"""(?:^|(?<=;))[^\S\n]*+
    (?P<keyword>BO_(?=\d)|(?:[A-Z][A-Z_]{0,20}_|VERSION)(?![^\s:"]))
    # The lines of a comment may look like statements, so a well-formed one is stepped over whole.
    (?:(?<=CM_)[^"\\\n;]*+"(?:[^"\\]|\\.)*+"(?=[^\S\n]*+;))?""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)


@dataclass(frozen=True)
class Statement:
    line: int
    keyword: str
    body: str


def statements(text: str) -> Iterator[Statement]:
    """The bare keywords that a DBC lists under `NS_` are left out."""
    line, position = 1, 0
    starts = _START.finditer(text)
    start = next(starts, None)
    while start:
        following = next(starts, None)
        line += text.count("\n", position, start.start())
        position = start.start()
        if body := text[start.end("keyword") : following.start() if following else None].strip():
            yield Statement(line, start["keyword"], body)
        start = following
