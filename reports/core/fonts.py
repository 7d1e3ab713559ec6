"""Font fallback for the PDF: the system's fonts for the scripts that DejaVu Sans lacks.

A character that no font has is written as its code point, since replacement boxes are ambiguous.
"""

import re
import shutil
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import typst

UNCOMMON_CHARACTER = re.compile("[^\0-\u024f\u0391-\u03a1\u03a3-\u03c9\u2000-\u2064\u2190-\u22ff]")
"""Matches all but Latin, Greek, punctuation, arrows and mathematics, which DejaVu Sans has."""

_SCRIPTS = {
    **dict.fromkeys(["CJK", "IDEOGRAPHIC", "FULLWIDTH", "HALFWIDTH"], "Chinese or Japanese"),
    **dict.fromkeys(["HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA"], "Chinese or Japanese"),
    "HANGUL": "Korean",
}
_SVG_TEXT = re.compile(r"(?<=>)[^<]+(?=<)")


@contextmanager
def load_fonts() -> Iterator[typst.Fonts]:
    """Yield the system's fonts, Typst's own, and DejaVu Sans from matplotlib."""
    # Finding matplotlib's fonts without importing it saves a short scan half a second.
    matplotlib = find_spec("matplotlib")
    assert matplotlib is not None
    bundled_directory = Path(str(matplotlib.origin)).with_name("mpl-data") / "fonts" / "ttf"
    # Copied, because that directory also has Last Resort, whose boxes would replace whole labels.
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        for name in "DejaVuSans.ttf", "DejaVuSans-Bold.ttf":
            shutil.copy(bundled_directory / name, directory)
        yield typst.Fonts(font_paths=[directory])


@dataclass(frozen=True)
class FontFallback:
    family_by_character: dict[str, str]
    """A font family for each uncommon character that has one."""
    missing: frozenset[str]

    @classmethod
    def from_text(cls, text: str, fonts: typst.Fonts) -> Self:
        missing = {c for c in UNCOMMON_CHARACTER.findall(text) if not _is_invisible(c)}
        family_by_character: dict[str, str] = {}
        for font in _rank_fonts(fonts, _infer_han_region(missing)):
            if missing and font.path:
                covered = missing & _read_charset(font.path, font.index)
                family_by_character |= dict.fromkeys(sorted(covered), font.family)
                missing -= covered
        return cls(family_by_character, frozenset(missing))

    @property
    def families(self) -> list[str]:
        return list(dict.fromkeys(self.family_by_character.values()))

    def escape_missing(self, text: str) -> str:
        return UNCOMMON_CHARACTER.sub(
            lambda c: f"[U+{ord(c[0]):04X}]" if c[0] in self.missing else c[0], text
        )

    def set_svg_fonts(self, svg: str) -> str:
        """Set `font-family` on each run of text, since Typst has little font fallback in SVG."""

        def wrap_runs(text: re.Match) -> str:
            runs = (
                (family, "".join(run))
                for family, run in groupby(text[0], self.family_by_character.get)
            )
            return "".join(
                f'<tspan font-family="{escape(repr(family))}">{run}</tspan>' if family else run
                for family, run in runs
            )

        return _SVG_TEXT.sub(wrap_runs, svg) if self.family_by_character else svg

    def format_warning(self) -> str:
        """Return a warning that names the missing fonts, or an empty string."""
        if not self.missing:
            return ""
        scripts = sorted(set(map(_get_script, self.missing)))
        fonts = dict.fromkeys(map(_get_noto_font, scripts))
        return (
            f"This computer has no font for {', '.join(scripts)}, so the PDF shows those "
            f"characters as codes, such as {self.escape_missing(min(self.missing))}. Install "
            f"{', '.join(fonts)} (the fonts-noto packages on Debian and Ubuntu), and run the "
            "command again. The HTML report keeps the characters."
        )


def _read_charset(path: str, index: int) -> set[str]:
    from fontTools.ttLib import TTFont

    try:
        with TTFont(path, fontNumber=index, lazy=True) as font:
            return set(map(chr, font.getBestCmap() or {}))
    except Exception:  # A damaged font raises many exception types, and must not fail the report.
        return set()


def _rank_fonts(fonts: typst.Fonts, region: str) -> list[typst.FontInfo]:
    """Return one face per family, sans-serif first, without Last Resort, which has only boxes."""

    def get_sort_key(font: typst.FontInfo) -> tuple:
        words = font.family.split()
        penalties = "Sans" not in words, "Mono" in words, region not in words
        return font.family != "DejaVu Sans", *penalties, font.family

    faces = sorted(fonts.fonts(), key=lambda font: (font.style != "normal", abs(font.weight - 400)))
    regular = {font.family: font for font in reversed(faces)}
    return sorted(
        (font for font in regular.values() if "Resort" not in font.family), key=get_sort_key
    )


def _infer_han_region(characters: set[str]) -> str:
    """Return the regional variant of Han glyphs that the kana or hangul present imply."""
    first_words = {unicodedata.name(c, "?").split()[0] for c in characters}
    if first_words & {"HIRAGANA", "KATAKANA"}:
        return "JP"
    return "KR" if "HANGUL" in first_words else "SC"


def _is_invisible(character: str) -> bool:
    return unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f"


def _get_script(character: str) -> str:
    word = unicodedata.name(character, "?").split()[0]
    if word in _SCRIPTS:
        return _SCRIPTS[word]
    return word.title() if unicodedata.category(character)[0] in "LMN" else "symbols"


def _get_noto_font(script: str) -> str:
    if script in _SCRIPTS.values():
        return "Noto Sans CJK"
    return "Noto Sans Symbols or Emoji" if script == "symbols" else f"Noto Sans {script}"
