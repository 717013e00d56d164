"""A site's results as one HTML file, which needs no network and runs no script."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from cxrcap.draft import NOTICE
from cxrcap.language.findings import ABNORMAL, ACUTE_FINDINGS, label_of
from cxrcap.models.checkpoint import ModelSettings

from ..data.cases import LABELS, Case, listed
from .figures import MIN_CASES, Finding, Group, Share
from .misses import Miss
from .observing import Level, Observed, reasons_of
from .plots import plots_of


def _title(name: str) -> str:
    return "Abnormal film" if name == ABNORMAL else label_of(name).capitalize()


def _as_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


@dataclass(frozen=True)
class Report:
    model: str
    settings: ModelSettings
    source: str
    notes: list[str]
    observed: Observed
    findings: list[Finding]
    corrected: list[Finding]  # those that `corrections` counts
    corrections: Share
    groups: dict[str, dict[str, Group]]
    misses: list[Miss]
    identifiers: bool

    @property
    def unlabelled(self) -> list[str]:
        return [name for name in LABELS if all(name != one.name for one in self.findings)]

    def places(self, cases: Sequence[Case]) -> str:
        named = [f"{c.where} ({c.name})" if self.identifiers else c.where for c in cases]
        return listed(named, most=20)

    def as_html(self) -> str:
        pages = Environment(
            autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        pages.filters |= {"title_of": _title, "label_of": label_of, "as_url": _as_url}
        page = pages.from_string((files(__package__) / "report.html").read_text(encoding="utf-8"))
        return page.render(
            report=self,
            reasons=reasons_of(self.observed.undrafted),
            plots_of=plots_of,
            today=date.today(),
            Level=Level,
            ABNORMAL=ABNORMAL,
            ACUTE_FINDINGS=ACUTE_FINDINGS,
            MIN_CASES=MIN_CASES,
            NOTICE=NOTICE,
        )
