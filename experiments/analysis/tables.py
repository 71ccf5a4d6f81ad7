"""Tables as text."""

from collections.abc import Sequence

type Table = Sequence[Sequence[str]]
"""Rows of cells. The first row is the header."""


def format_markdown_table(table: Table, aligned: bool = True) -> str:
    """Return a Markdown table. With `aligned`, its columns also line up in a terminal."""
    widths = [max(map(len, column)) if aligned else 1 for column in zip(*table, strict=True)]
    header, *body = table
    rows = [header, ["-" * width for width in widths], *body]
    return "\n".join(
        "| " + " | ".join(map(str.ljust, row, widths, strict=True)) + " |" for row in rows
    )
