"""Whether the sides and zones that drafts give are where radiologists drew their boxes."""

from collections.abc import Sequence

from cxrcap.draft import Draft
from cxrcap.imaging.measurements import zone_map

from ..data.films import LabelledFilm
from ..data.places import Box, place_of
from ..metrics.scores import share

PLACED_FINDINGS = ("opacity", "nodule_or_mass", "atelectasis")
_CELLS = 48


def _place_of(box: Box, draft: Draft) -> tuple[str, str] | None:
    """By the draft's own outlines."""
    if not (anatomy := draft.reading.anatomy):
        return None
    crop = draft.reading.frame
    return place_of(box, zone_map(anatomy, crop, _CELLS), crop)


def places_written(films: Sequence[LabelledFilm], drafts: Sequence[Draft | None]) -> dict[str, str]:
    """A box marks one place of a finding that may have more, so "bilateral" is counted apart."""
    placed, bilateral, sides, zones = [], [], [], []
    for film, draft in zip(films, drafts, strict=True):
        for concept in draft.finding_concepts if draft else ():
            if not draft or concept.name not in PLACED_FINDINGS or concept.call != "present":
                continue
            side, zone = concept.details.get("side"), concept.details.get("zone")
            placed.append(bool(side and zone))
            boxes = [_place_of(box, draft) for box in film.boxes if box.finding == concept.name]
            if not (side and zone and (truths := list(filter(None, boxes)))):
                continue
            bilateral.append(side == "bilateral")
            zones.append(any(zone == truth[1] for truth in truths))
            if side != "bilateral":
                sides.append(any(side == truth[0] for truth in truths))
    return {
        "stated with a side and a zone": share(placed),
        "of those with a box, called bilateral": share(bilateral),
        "the one side is a box's": share(sides),
        "the zone is a box's": share(zones),
    }
