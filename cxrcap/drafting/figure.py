"""One figure a film: each finding's Grad-CAM, then each word's attention."""

import math
import textwrap
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from ..draft import NOTICE, Draft, HeatMap, overlaid
from ..imaging.radiograph import Radiograph
from ..language.findings import SCORED, label_of

_FINDINGS_PER_ROW = 5
_WORDS_PER_ROW = 10
_WIDTH_INCHES = 13
_TEXT_INCHES = 1.5


def save_figure(film: Radiograph, draft: Draft, path: Path) -> None:
    scored = sorted((c for c in draft.concepts if c.name in SCORED), key=lambda c: -c.probability)
    shown = [concept for concept in scored if concept.call != "absent"]
    shown += [c for c in scored if c.call == "absent"][: max(_FINDINGS_PER_ROW - 1 - len(shown), 0)]
    findings: list[tuple[str, HeatMap | None]] = [("Film", None)]
    findings += [
        (f"{textwrap.shorten(label_of(c.name), 34)}\n{c.call}, {c.probability:.0%}", c.heat_map)
        for c in shown
    ]
    words: list[tuple[str, HeatMap | None]]
    words = [(w.text + ("" if w.source == "sat" else " *"), w.attention) for w in draft.words]

    aspect = film.aspect
    pixels = cv2.resize(film.pixels, (512, 512), interpolation=cv2.INTER_AREA).astype(np.float32)
    grids = [(findings, _FINDINGS_PER_ROW, 0.5), (words, _WORDS_PER_ROW, 0.3)]
    panels, top = [], _TEXT_INCHES
    for tiles, per_row, caption in grids:
        cell = _WIDTH_INCHES / per_row
        width, height = 0.94 * cell * min(1, 1 / aspect), 0.94 * cell * min(1, aspect)
        for index, (title, heat_map) in enumerate(tiles):
            row, column = divmod(index, per_row)
            left = column * cell + (cell - width) / 2
            panels.append(
                (title, heat_map, left, top + (row + 1) * (height + caption), width, height)
            )
        top += math.ceil(len(tiles) / per_row) * (height + caption) + 0.1

    total = top + 0.4
    figure = Figure(figsize=(_WIDTH_INCHES, total), dpi=100)
    for title, heat_map, left, bottom, width, height in panels:
        image = overlaid(pixels, heat_map, max(round(width * 100), 1), max(round(height * 100), 1))
        figure.figimage(image, round(left * 100), round((total - bottom) * 100))
        centre, above = left + width / 2, total - bottom + height + 0.04
        figure.text(centre / _WIDTH_INCHES, above / total, title, ha="center", va="bottom", size=9)
    text = "\n".join(textwrap.fill(line, 165) for line in draft.as_lines())
    figure.text(0.01, 1 - 0.1 / total, text, va="top", size=10)
    figure.text(0.01, 0.12 / total, f"* Attention computed afterwards. Unsigned draft. {NOTICE}")
    figure.savefig(path)
