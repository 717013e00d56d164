"""A report as a PDF."""

from collections.abc import Mapping
from functools import cache
from io import BytesIO
from itertools import groupby
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import matplotlib
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Paragraph, SimpleDocTemplate

from ..draft import NOTICE
from .text import DRAFT_MARK, identity_line, is_signed, paragraphs

_REGULAR, _BOLD = "DejaVuSans", "DejaVuSans-Bold"
# For what DejaVu lacks: the standard East Asian fonts, by the character set that each covers.
_EAST_ASIAN = {"HeiseiKakuGo-W5": "shift_jis", "STSong-Light": "gbk", "HYGothic-Medium": "euc_kr"}
_MARGIN = 56
_BODY = ParagraphStyle("body", fontName=_REGULAR, fontSize=10, leading=15)
_HEADING = ParagraphStyle("heading", _BODY, fontName=_BOLD, spaceBefore=12, keepWithNext=True)


@cache
def _register_fonts() -> frozenset[int]:
    """Returns the code points that the main font covers."""
    folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    regular, bold = (TTFont(name, folder / f"{name}.ttf") for name in (_REGULAR, _BOLD))
    for font in (regular, bold, *map(UnicodeCIDFont, _EAST_ASIAN)):
        registerFont(font)
    return frozenset(regular.face.charToGlyph)


def _font_for(character: str) -> str:
    if ord(character) in _register_fonts() or character.isspace():
        return _REGULAR
    covering = (font for font, codec in _EAST_ASIAN.items() if character.encode(codec, "ignore"))
    return next(covering, _REGULAR)


def _paragraph(text: str) -> Paragraph:
    runs = (
        f'<font name="{f}">{escape("".join(run))}</font>' for f, run in groupby(text, _font_for)
    )
    return Paragraph("".join(runs).replace("\n", "<br/>"), _BODY)


def as_pdf(study: Mapping[str, Any]) -> bytes:
    _register_fonts()
    width, height = A4
    identity = _paragraph(identity_line(study)[:400])
    _, identity_height = identity.wrap(width - 2 * _MARGIN, height)

    def decorate(page: Canvas, _document: object) -> None:
        page.setFont(_BOLD, 14)
        page.drawString(_MARGIN, height - _MARGIN, "Radiology report")
        identity.drawOn(page, _MARGIN, height - _MARGIN - 10 - identity_height)
        rule = height - _MARGIN - 18 - identity_height
        page.line(_MARGIN, rule, width - _MARGIN, rule)
        page.setFont(_REGULAR, 8)
        page.drawString(_MARGIN, 36, NOTICE)
        page.drawRightString(width - _MARGIN, 36, f"Page {page.getPageNumber()}")
        if not is_signed(study):
            page.setFont(_BOLD, 14)
            page.setFillColorRGB(0.75, 0.1, 0.1)
            page.drawRightString(width - _MARGIN, height - _MARGIN, DRAFT_MARK)

    story: list[Flowable] = []
    for heading, text in paragraphs(study):
        story += [Paragraph(heading, _HEADING), _paragraph(text)]
    output = BytesIO()
    SimpleDocTemplate(
        output,
        pagesize=A4,
        title="Radiology report",
        leftMargin=_MARGIN - 6,  # the frame has 6 points of padding
        rightMargin=_MARGIN - 6,
        topMargin=_MARGIN + 26 + identity_height,
    ).build(story or [_paragraph("")], onFirstPage=decorate, onLaterPages=decorate)
    return output.getvalue()
