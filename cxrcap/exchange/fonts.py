"""Fonts for the scripts that DejaVu lacks. They come from packages, not from the system."""

from collections.abc import Callable
from pathlib import Path

import noto_cjk_sans_jp_regular
import pymupdf_fonts
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont


def _thai_and_devanagari(_characters: set[str], path: Path) -> None:
    path.write_bytes(pymupdf_fonts.myfont("figo"))


def _east_asian(characters: set[str], path: Path) -> None:
    """Just these characters, as TrueType: some readers garble text copied from a CID-keyed font."""
    with TTFont(str(noto_cjk_sans_jp_regular.FONT_PATH), lazy=True) as source:
        shapes, names = source.getGlyphSet(), source.getBestCmap()
        cmap = {code: names[code] for code in sorted(map(ord, {" ", *characters})) if code in names}
        glyphs = {}
        for name in (".notdef", *cmap.values()):
            drawing = TTGlyphPen(None)
            shapes[name].draw(Cu2QuPen(drawing, max_err=1, reverse_direction=True))
            glyphs[name] = drawing.glyph()
        font = FontBuilder(source["head"].unitsPerEm)
        font.setupGlyphOrder(list(glyphs))
        font.setupCharacterMap(cmap)
        font.setupGlyf(glyphs)
        font.setupHorizontalMetrics({name: source["hmtx"][name] for name in glyphs})
        font.setupHorizontalHeader(ascent=source["hhea"].ascent, descent=source["hhea"].descent)
    font.setupNameTable({"familyName": "Noto Sans CJK", "styleName": "Regular"})
    font.setupOS2(fsType=0)
    font.setupPost()
    font.font.recalcTimestamp = False
    font.updateHead(created=0, modified=0)
    font.save(path)


# Each writes, to a path, a font with as many of the characters as it has.
FALLBACKS: dict[str, Callable[[set[str], Path], None]] = {
    "firago": _thai_and_devanagari,
    "noto": _east_asian,
}
