"""Heat maps over the film, as secondary captures."""

from collections.abc import Iterator

import numpy as np
from highdicom.sc import SCImage
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ...draft import HeatMap, overlaid
from ...imaging.radiograph import Radiograph
from ...language.findings import label_of
from ...store.draft_format import unpacked
from ...store.records import DraftRecord
from .instances import InstanceBuilder, reference

_LONGEST_SIDE = 1024
_NARROWEST = 640  # the caption must fit
_CAPTION_HEIGHT = 64
_CAVEAT = "Where the model looked, not an outline. Research software, not a medical device."


def as_overlays(
    builder: InstanceBuilder, draft: DraftRecord, film: Radiograph
) -> Iterator[tuple[str, bytes]]:
    """(finding, file) for each that the model flagged and the reader kept. None for the rest."""
    maps = {concept.name: concept.map for concept in draft.concepts if concept.map}
    for number, finding in enumerate(builder.study.agreed_findings, 1):
        title = f"Model heat map: {label_of(finding)}"
        image = SCImage(
            pixel_array=_picture(film, unpacked(maps[finding]), title),
            photometric_interpretation="RGB",
            bits_allocated=8,
            coordinate_system="PATIENT",
            patient_orientation=("L", "F"),
            study_instance_uid=builder.study_uid,
            **builder.ids("overlay", finding),
        )
        image.InstanceNumber = number
        # highdicom demands an orientation, but the film is shown as given, and may be turned.
        image.PatientOrientation = []
        image.BodyPartExamined = "CHEST"
        image.ConversionType = "WSD"
        image.ImageComments = image.DerivationDescription = f"{title}. {_CAVEAT}"
        if source := builder.films.get(draft.film):
            image.SourceImageSequence = [reference(source)]
        yield finding, builder.finish(image)


def _picture(film: Radiograph, heat_map: HeatMap, title: str) -> NDArray[np.uint8]:
    """The caption lies below the film, so that it hides no side marker."""
    shape = (film.aspect, 1)
    height, width = (max(round(side * _LONGEST_SIDE / max(shape)), 1) for side in shape)
    colours = np.rint(overlaid(film.pixels, heat_map, width, height) * 255).astype(np.uint8)
    picture = Image.new("RGB", (max(width, _NARROWEST), height + _CAPTION_HEIGHT))
    picture.paste(Image.fromarray(colours))
    drawing = ImageDraw.Draw(picture)
    drawing.text((10, height + 6), title, "white", ImageFont.load_default(24))
    drawing.text((10, height + 39), _CAVEAT, "white", ImageFont.load_default(15))
    return np.asarray(picture)
