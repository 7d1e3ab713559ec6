"""Document model: the content from which the HTML and the PDF are both rendered.

Every string is plain text, and is never parsed as markup.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""
    """Opening words, set in bold."""


@dataclass(frozen=True)
class Notice:
    """A boxed list of points that the reader must not miss."""

    title: str
    points: Sequence[Paragraph]


@dataclass(frozen=True)
class Fact:
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Facts:
    """Labelled values, one to a line."""

    items: Sequence[Fact]


@dataclass(frozen=True)
class Highlights:
    """Two to four values in large type, side by side."""

    items: Sequence[Fact]


@dataclass(frozen=True)
class Column:
    title: str
    numeric: bool = False
    """Whether the column is right-aligned."""


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""
    """A second line in small type, such as an interval."""
    order: float | None = None
    """The sort key. None sorts by the text."""
    link: str = ""
    """The `anchor` of a card in the same document."""
    strong: bool = False
    values: Mapping[str, float | None] = field(default_factory=dict)
    """The unrounded numbers behind the text, for export: "value", and others such as "low"."""


@dataclass(frozen=True)
class Table:
    """The first cell of each row is its heading."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell | str]]
    caption: str = ""
    sortable: bool = False
    name: str = ""
    """The stem of its exported files, or "" for none. Never a user's text."""

    @property
    def cells(self) -> list[list[Cell]]:
        """The rows, with each string wrapped in a `Cell`."""
        return [[Cell(c) if isinstance(c, str) else c for c in row] for row in self.rows]


@dataclass(frozen=True)
class Picture:
    svg: str
    alt: str
    """The alternative text, for screen readers."""
    name: str = ""
    """The stem of its exported file, or "" for none. Never a user's text."""


@dataclass(frozen=True)
class Figure:
    """Panels under one caption and on one page, in a grid of `columns` (one on a phone)."""

    pictures: Sequence[Picture]
    caption: str
    columns: int = 2
    name: str = ""
    """The stem of its exported files, or "" for none. Never a user's text."""


@dataclass(frozen=True)
class Card:
    """One event. Its pictures share a row in proportion to their widths."""

    title: str
    text: str = ""
    pictures: Sequence[Picture] = ()
    facts: Sequence[Fact] = ()
    notes: Sequence[Paragraph] = ()
    references: Sequence[Picture] = ()
    """A second row of pictures, at the foot of the card, to compare it with."""
    badge: str = ""
    """A word beside the title. A level's name takes that level's colour."""
    anchor: str = ""


Block = Heading | Paragraph | Notice | Facts | Highlights | Table | Figure | Card


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    keep_with_previous: bool = False
    """Whether it starts on the page of the preceding block."""
    keep_together: bool = False
    """Whether it is never split across pages. It must then fit on one."""


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section]
    stamp: str = ""
    """A warning for the top of every page, such as "Simulated data"."""
