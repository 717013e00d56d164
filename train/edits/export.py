"""`train export`: signed reports as a training table without identifiers."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from PIL import Image

from cxrcap.imaging.crop import cut_out, picture_of
from cxrcap.imaging.framing import inside_borders
from cxrcap.imaging.radiograph import SQUARE_SIDE
from cxrcap.service.context import command_context
from cxrcap.service.export import film_for_training
from cxrcap.settings import Settings
from cxrcap.store.signed import signed_reports
from cxrcap.support.progress import progress

from ..data.image_cache import to_bytes
from ..data.prepare.records import COLUMNS, codes_in, write_table
from ..data.studies import DataError, patient_bin
from .redaction import without_identifiers, without_lettering

_HELD_OUT_TENTHS = 3


def export_signed(settings: Settings, out: Path, vocabulary: Collection[str]) -> dict[str, object]:
    if out.exists() and any(out.iterdir()):
        raise DataError(f"{out} is not empty. Choose another --out.")
    patients: dict[str, str] = defaultdict(lambda: secrets.token_hex(8))
    rows, counts = [], Counter[str]()
    context = command_context(settings, create=False)
    with closing(context.store) as store:
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        for report in progress(list(signed_reports(store)), "Exporting", unit="reports"):
            # An addendum says that the text is wrong somewhere, but not where.
            if report.amended or not report.film:
                counts["left out, amended" if report.amended else "left out, no drafted film"] += 1
                continue
            name = secrets.token_hex(8)
            pixels = picture_of(film_for_training(context, report.study, report.film)).pixels
            square = cut_out(pixels, inside_borders(pixels), SQUARE_SIDE)
            Image.fromarray(without_lettering(to_bytes(square))).save(out / f"{name}.png")
            # By the real identifier, so that a patient is held out of every export or of none.
            split = "val" if patient_bin(report.patient, 10) < _HELD_OUT_TENTHS else "train"
            sections = (report.findings, report.impression)
            texts = [without_identifiers(text, vocabulary, report.names) for text in sections]
            mesh = ";".join(codes_in("\n".join(sections)).values()) or "normal"
            rows.append([name, patients[report.person], split, f"{name}.png", "", *texts, mesh])
            counts[split] += 1
    if not rows:
        raise DataError(f"The store {store.backend.name} has no signed report with a drafted film.")
    write_table(out / "studies.csv", COLUMNS, sorted(rows))  # in an order that tells nothing
    return {"table": out / "studies.csv", **counts}
