"""The sides, zones and degrees that the page offers for each finding."""

from cxrcap.language.findings import detail_kinds

_SIDES = ("right", "left", "bilateral")
_ZONES = (
    *("upper", "middle", "lower", "apex", "base", "hilum"),
    *("upper_lobe", "middle_lobe", "lower_lobe"),
)
_GRADES, _SIZES = ("mild", "moderate", "severe"), ("small", "moderate", "large")
_DEGREES = {
    "pneumothorax": _SIZES,
    "effusion": _SIZES,
    "nodule_or_mass": ("small", "large"),
    "granuloma": ("small", "large"),
    "cardiomegaly": ("borderline", *_GRADES),
}


def choices_for(finding: str) -> dict[str, tuple[str, ...]]:
    """By kind, for the kinds that this finding can have."""
    choices = {"side": _SIDES, "zone": _ZONES, "severity": _DEGREES.get(finding, _GRADES)}
    return {kind: choices[kind] for kind in detail_kinds(finding)}
