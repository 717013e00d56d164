"""A report as a PDF, with its fonts inside it."""

import logging
import tempfile
import unicodedata
from datetime import datetime
from pathlib import Path

import matplotlib
from fpdf import FPDF

from ..draft import NOTICE
from ..store.records import StudyRecord
from .fonts import FALLBACKS
from .text import DRAFT_MARK, TITLE, paragraphs, patient_line

# They would log the characters of a patient's name.
for _library in ("fpdf", "fontTools"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)

_FONT = "dejavu"
_MARGIN = 56
_LINE = 15
_FIRST_SHAPED, _LAST_SHAPED = "\u0590", "\u0eff"  # Hebrew to Lao: reordered, joined or stacked


class _Report(FPDF):
    def __init__(self, identity: str, is_draft: bool) -> None:
        super().__init__(unit="pt", format="A4")
        self._identity, self._is_draft = identity, is_draft
        self._unprintable: set[str] = set()
        self.set_margins(_MARGIN, _MARGIN - 12)
        self.set_auto_page_break(True, _MARGIN + 8)
        self.alias_nb_pages("")  # or "{nb}" in a report would turn into the page count
        self.c_margin = 0
        folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
        self.add_font(_FONT, "", folder / "DejaVuSans.ttf")
        self.add_font(_FONT, "B", folder / "DejaVuSans-Bold.ttf")

    def add_fonts_for(self, text: str, scratch: Path) -> None:
        def lacking(font: str, characters: set[str]) -> set[str]:
            covered = getattr(self.fonts[font], "cmap", {})
            return {character for character in characters if ord(character) not in covered}

        missing, fallbacks = lacking(_FONT, set(text) - {"\n"}), []
        for font, write in FALLBACKS.items():
            if missing:  # a font is slow to load
                write(missing, path := scratch / f"{font}.ttf")
                self.add_font(font, "", path)
                fallbacks.append(font)
                missing = lacking(font, missing)
        self.set_fallback_fonts(fallbacks)
        self._unprintable = missing

    def paragraph(self, text: str, style: str = "") -> None:
        """A character that no font has is spelled out, never dropped."""
        text = "".join(f"[U+{ord(c):04X}]" if c in self._unprintable else c for c in text)
        is_shaped = any(_FIRST_SHAPED <= character <= _LAST_SHAPED for character in text)
        self.set_font(_FONT, style, 10)
        self.set_text_shaping(is_shaped, direction="ltr")
        self.multi_cell(0, _LINE, text, align="L", new_x="LMARGIN", new_y="NEXT")

    def _ends_of_line(self, left: str, right: str, right_colour: tuple[int, int, int]) -> None:
        self.set_text_shaping(False)
        self.cell(0, 22, left, new_x="LMARGIN")
        self.set_text_color(*right_colour)
        self.cell(0, 22, right, align="R", new_x="LMARGIN", new_y="NEXT")
        self.set_text_color(0, 0, 0)

    def header(self) -> None:
        shaping = self.text_shaping  # of the paragraph that ran over the page
        self.set_font(_FONT, "B", 14)
        self._ends_of_line(TITLE, DRAFT_MARK if self._is_draft else "", (190, 25, 25))
        self.paragraph(self._identity)
        self.line(_MARGIN, self.y + 6, self.w - _MARGIN, self.y + 6)
        self.ln(10)
        self.text_shaping = shaping

    def footer(self) -> None:
        shaping = self.text_shaping
        self.set_y(-50)
        self.set_font(_FONT, "", 8)
        self._ends_of_line(NOTICE, f"Page {self.page_no()}", (0, 0, 0))
        self.text_shaping = shaping


def as_pdf(study: StudyRecord) -> bytes:
    """A signed report gives the same bytes every time."""
    identity = unicodedata.normalize("NFC", patient_line(study)[:400])
    parts = [(heading, unicodedata.normalize("NFC", text)) for heading, text in paragraphs(study)]
    report = _Report(identity, not study.is_signed)
    report.set_title(TITLE)
    if study.is_signed:
        report.set_creation_date(datetime.fromisoformat(study.revisions[-1].created_at))
    with tempfile.TemporaryDirectory() as scratch:
        report.add_fonts_for("".join([identity, *(text for _, text in parts)]), Path(scratch))
        report.add_page()
        for heading, text in parts:
            report.ln(12)
            if report.will_page_break(2 * _LINE):
                report.add_page()
            report.paragraph(heading, "B")
            report.paragraph(text)
        return bytes(report.output())
