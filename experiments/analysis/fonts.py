"""Fonts for users' labels in scripts that matplotlib's own font lacks."""

import functools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


@contextmanager
def use_fallback_fonts(figure: Figure) -> Iterator[str]:
    """Add installed fonts to a figure's text, and yield the characters that none of them has."""
    texts = figure.findobj(Text)
    characters = {c for text in texts for c in text.get_text() if c.isprintable()}
    families, missing_characters = find_fallback_fonts(frozenset(characters))
    for text in texts if families else ():
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield missing_characters


@functools.cache
def find_fallback_fonts(characters: frozenset[str]) -> tuple[list[str], str]:
    """Return the families to add to the default font, and the characters that remain missing."""
    default_font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    missing = {c for c in characters if not default_font.get_char_index(ord(c))}
    families = []
    # matplotlib's cached font list omits the fonts that were installed after its first import.
    for path in sorted(font_manager.findSystemFonts(), key=_get_font_rank) if missing else ():
        with suppress(OSError, RuntimeError):  # not a scalable font
            font = font_manager.get_font(path)
            if found := {c for c in missing if font.get_char_index(ord(c))}:
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing -= found
    return families, "".join(sorted(missing))


def _get_font_rank(path: str) -> tuple[bool, bool, str]:
    return "Sans" not in path, "Regular" not in path, path
