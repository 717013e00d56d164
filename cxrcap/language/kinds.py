"""Some scored findings are several things under one name. A draft says which, where it can."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    finding: str
    label: str  # how a list of findings names it
    pattern: str  # how reports name it
    code: str  # the finding's detail, named as in MeSH, that stands for it


KINDS = {
    "nodule": Kind("nodule_or_mass", "pulmonary nodule", r"\bnodules?\b", "nodule"),
    "mass": Kind("nodule_or_mass", "pulmonary mass", r"\bmass(?:es)?\b", "mass"),
    "catheter": Kind("device", "indwelling catheter", r"catheter", "catheters_indwelling"),
    "clips": Kind("device", "surgical clips", r"\bclips?\b", "surgical_instruments"),
    "implant": Kind("device", "implanted device", r"implanted", "implanted_medical_device"),
    "tortuous": Kind("aorta", "tortuosity of the aorta", r"tortu|unfold", "tortuous"),
    "atherosclerotic": Kind(
        "aorta", "atherosclerosis of the aorta", r"atheroscl", "atherosclerosis"
    ),
    "degenerative": Kind(
        "spine", "degenerative changes of the spine", r"degenerat|spondyl", "degenerative"
    ),
    "scoliosis": Kind("spine", "scoliosis", r"scolio|curvature", "scoliosis"),
}
# These have no name that covers all their kinds, so the commonest stands in.
USUAL_KINDS = {"aorta": "tortuous", "spine": "degenerative"}


def kinds_of(finding: str) -> list[str]:
    return [name for name, kind in KINDS.items() if kind.finding == finding]


def kind_in(sentence: str, finding: str) -> str | None:
    """The kind that a sentence names, if it names just one."""
    named = [name for name in kinds_of(finding) if re.search(KINDS[name].pattern, sentence)]
    return named[0] if len(named) == 1 else None
