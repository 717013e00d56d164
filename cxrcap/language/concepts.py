"""What the model predicts: findings, and details of findings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Detail:
    """A finding's side, zone, severity or kind."""

    finding: str
    value: str

    def __str__(self) -> str:
        """As JSON and model folders name it: `effusion/left`."""
        return f"{self.finding}/{self.value}"


ConceptKey = str | Detail  # a finding's name, or one of its details


def parse_concept(name: str) -> ConceptKey:
    """The reverse of `str`."""
    finding, _, value = name.partition("/")
    return Detail(finding, value) if value else finding


def finding_of(concept: ConceptKey) -> str:
    return concept.finding if isinstance(concept, Detail) else concept
