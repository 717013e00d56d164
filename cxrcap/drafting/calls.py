"""From probabilities to calls: each finding is stated, suggested, not ruled out, or ruled out."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace

from ..language.concepts import ConceptKey, Detail
from ..language.findings import ABNORMAL, DETAILS, SCORED, Call, predicted_kinds
from ..language.kinds import KINDS, kinds_of
from ..language.labeller import Mention
from ..models.checkpoint import ModelSettings
from ..models.sides import ZONES

SURE_FROM = 2 / 3  # a stated finding that is less likely is hedged
OTHER_UNCERTAIN_FROM = 0.3
KIND_FROM = 0.7  # the likeliest kind's share of its finding


@dataclass(frozen=True)
class Calls:
    mentions: dict[str, Mention]  # `present` is stated, and `uncertain` is suggested
    written: dict[str, Mention]  # what the text affirms; here `uncertain` means hedged
    ruled_out: frozenset[str]
    kinds: dict[str, str] = field(default_factory=dict)  # by finding, where it can be told

    @property
    def unchecked(self) -> list[str]:
        """The findings that are unlikely, but not ruled out."""
        absent = (name for name in SCORED if self.mentions[name].call == "absent")
        return [name for name in absent if name not in self.ruled_out]

    def overruled_by(self, changes: Iterable[Mention]) -> "Calls":
        """What a reader calls absent is ruled out, and anything else that they call is written."""
        changed = {change.finding: change for change in changes}
        absent = {name for name, change in changed.items() if change.call == "absent"}
        written = self.written | changed
        return Calls(
            self.mentions | changed,
            {name: written[name] for name in SCORED if name in written.keys() - absent},
            self.ruled_out.difference(changed) | absent,
            self.kinds,
        )


def likeliest_detail(
    probabilities: Mapping[ConceptKey, float], finding: str, kind: str
) -> tuple[str, float] | None:
    """The likeliest detail of a kind, and its probability given the finding."""
    options = {
        detail: probabilities[Detail(finding, detail)]
        for detail in DETAILS[kind]
        if Detail(finding, detail) in probabilities
    }
    # A frontal film shows which third of a lung a finding is in, and not which lobe.
    options = {zone: options[zone] for zone in ZONES if zone in options} or options
    if not options:
        return None
    detail = max(options, key=options.__getitem__)
    return detail, options[detail] / max(sum(options.values()), probabilities[finding], 1e-9)


def likeliest_lung(
    probabilities: Mapping[ConceptKey, float], finding: str
) -> tuple[str, float] | None:
    """If one side is likelier than both: that side, and the probability that it has the finding."""
    likeliest = likeliest_detail(probabilities, finding, "side")
    if not likeliest or likeliest[0] == "bilateral":
        return None
    both = probabilities.get(Detail(finding, "bilateral"), 0.0) / max(probabilities[finding], 1e-9)
    return likeliest[0], likeliest[1] + both


def _details(
    probabilities: Mapping[ConceptKey, float],
    finding: str,
    kinds: Set[str],
    settings: ModelSettings,
) -> dict[str, str]:
    details = {}
    for kind in kinds:
        likeliest = likeliest_detail(probabilities, finding, kind)
        if likeliest and likeliest[1] >= settings.detail_from[kind]:
            details[kind] = likeliest[0]
    if "side" in kinds and settings.one_side_from is not None:
        lung = likeliest_lung(probabilities, finding)
        if lung and lung[1] >= settings.one_side_from:
            details["side"] = lung[0]
    return details


def called_kind(probabilities: Mapping[ConceptKey, float], finding: str) -> str | None:
    """A model that knows only one kind of a finding can't tell it from the others."""
    details = {name: Detail(finding, KINDS[name].code) for name in kinds_of(finding)}
    options = {name: probabilities[key] for name, key in details.items() if key in probabilities}
    if len(options) < 2:
        return None
    kind = max(options, key=options.__getitem__)
    return kind if options[kind] >= KIND_FROM * sum(options.values()) > 0 else None


def make_calls(
    probabilities: Mapping[ConceptKey, float], settings: ModelSettings, sided: bool
) -> Calls:
    """A finding outside the scored 14 is at most uncertain, and is never ruled out."""
    kinds = settings.detail_from.keys() - (set() if sided else {"side"})
    if settings.anatomy and Detail("opacity", ZONES[0]) not in probabilities:
        kinds -= {"zone"}  # no lungs were found, and this model's zones are read within them
    mentions, written, ruled_out = {}, {}, set()
    for name, probability in probabilities.items():
        if isinstance(name, str) and name not in SCORED and name != ABNORMAL:
            suspected = probability >= OTHER_UNCERTAIN_FROM
            mentions[name] = Mention(name, "uncertain" if suspected else "absent")
    for name in SCORED:
        probability = probabilities[name]
        details = _details(probabilities, name, kinds & set(predicted_kinds(name)), settings)
        if probability >= settings.present_from[name]:
            mentions[name] = stated = Mention(name, "present", **details)
            written[name] = (
                stated if probability >= SURE_FROM else replace(stated, call="uncertain")
            )
        elif probability >= settings.suggested_from[name]:
            mentions[name] = Mention(name, "uncertain", **details)
        else:
            mentions[name] = Mention(name, "absent")
            if probability < settings.ruled_out_below[name]:
                ruled_out.add(name)
    flagged = (name for name in SCORED if mentions[name].call != "absent")
    told = {name: one for name in flagged if (one := called_kind(probabilities, name))}
    return Calls(mentions, written, frozenset(ruled_out), told)


def call_of_detail(detail: Detail, probability: float, calls: Mapping[str, Mention]) -> Call:
    """A detail is present only when the draft says so."""
    finding = detail.finding
    if detail.value in calls[finding].details:
        return calls[finding].call
    suspected = calls[finding].call != "absent" and probability >= OTHER_UNCERTAIN_FROM
    return "uncertain" if suspected else "absent"
