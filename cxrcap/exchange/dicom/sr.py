"""The report as an SR, by template TID 2000 (Basic Diagnostic Imaging Report)."""

from collections.abc import Iterator

from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ...draft import NOTICE
from ...store.measurements import Measurement, ratio_among
from ...store.records import RevisionRecord
from ..identifiers import PRIVATE_SCHEME, PRIVATE_SYSTEM, RATIO_CODE, RATIO_MEANING
from ..text import communication_line, plain
from .instances import InstanceBuilder, person_name, signed_at

_HEADINGS, _ELEMENTS = codes.CID7001, codes.CID7002
_SECTIONS = {
    "indication": (_HEADINGS.IndicationsForProcedure, _ELEMENTS.History),
    "technique": (_HEADINGS.CurrentProcedureDescriptions, _ELEMENTS.ProcedureDescription),
    "comparison": (_HEADINGS.PriorProcedureDescriptions, _ELEMENTS.ProcedureDescription),
    "findings": (_HEADINGS.Findings, _ELEMENTS.Finding),
    "impression": (_HEADINGS.Impressions, _ELEMENTS.Impression),
    "addendum": (_HEADINGS.Addendum, _ELEMENTS.Finding),
}


def as_sr(builder: InstanceBuilder, is_text_only: bool = False) -> bytes:
    """A coded ratio needs an Enhanced SR. `is_text_only` is for a PACS that takes none."""
    ratio = ratio_among(builder.study.measurements)
    variant = "text only" if ratio and is_text_only else ""  # another object, so another UID
    root = sr.ContainerContentItem(codes.CID7000.DiagnosticImagingReport, False, "2000")
    root.ContentSequence = sr.ContentSequence(list(_content(builder, ratio, is_text_only)))

    # highdicom takes the patient and study from a film, and there may be none to refer to.
    evidence = builder.patient_and_study()
    evidence.SOPClassUID = uid.SecondaryCaptureImageStorage
    evidence.SOPInstanceUID = evidence.SeriesInstanceUID = builder.study_uid
    document = sr.EnhancedSR(
        evidence=[evidence],
        content=root,
        record_evidence=False,
        is_complete=True,
        is_final=True,
        is_verified=True,
        verifying_observer_name=person_name(builder.latest.author),
        verifying_organization=builder.institution or "Not stated",
        **builder.ids("sr", variant),
    )
    if ratio and not is_text_only:
        document.CodingSchemeIdentificationSequence = [_private_scheme()]
    else:  # text fits the plainest class, which has the same modules and most readers
        document.SOPClassUID = uid.BasicTextSRStorage
    (verifier,) = document.VerifyingObserverSequence
    verifier.VerificationDateTime = f"{signed_at(builder.latest):%Y%m%d%H%M%S%z}"
    document.pop("CurrentRequestedProcedureEvidenceSequence", None)
    if builder.films:
        document.CurrentRequestedProcedureEvidenceSequence = [
            builder.references(builder.films.values())
        ]
    builder.refer_to_amended(document, "sr", variant)
    return builder.finish(document)


def _content(
    builder: InstanceBuilder, ratio: Measurement | None, is_text_only: bool
) -> Iterator[sr.ContentItem]:
    yield sr.CodeContentItem(
        codes.DCM.LanguageOfContentItemAndDescendants,
        Code("en", "RFC5646", "English"),
        "HAS CONCEPT MOD",
    )
    signature, *addenda = builder.study.revisions
    yield from _observer(signature)
    for revision in (signature, *addenda):
        for name, headings in _SECTIONS.items():
            if text := plain(revision.sections.get(name, "")):
                section = _section(*headings, text, None if revision is signature else revision)
                if ratio and name == "findings":
                    section.ContentSequence.extend(_ratio_items(ratio, is_text_only))
                yield section
        if told := revision.communication:
            heading = _HEADINGS.CommunicationOfCriticalResults
            yield _section(heading, _ELEMENTS.Summary, communication_line(told), revision)
    yield _section(_HEADINGS.Recommendations, _ELEMENTS.Recommendation, NOTICE, None)


def _ratio_items(ratio: Measurement, is_text_only: bool) -> Iterator[sr.ContentItem]:
    if is_text_only:
        yield sr.TextContentItem(_ELEMENTS.Finding, ratio.wording, "CONTAINS")
        return
    name, unit = Code(RATIO_CODE, PRIVATE_SCHEME, RATIO_MEANING), Code("{ratio}", "UCUM", "ratio")
    yield sr.NumContentItem(name, ratio.value, unit, relationship_type="CONTAINS")
    if ratio.magnified:
        yield sr.TextContentItem(_ELEMENTS.Finding, ratio.wording, "CONTAINS")


def _private_scheme() -> CodingSchemeIdentificationItem:
    scheme = CodingSchemeIdentificationItem(PRIVATE_SCHEME, name="cxrcap")
    scheme.CodingSchemeUID = f"2.25.{PRIVATE_SYSTEM.int}"
    return scheme


def _observer(revision: RevisionRecord) -> list[sr.ContentItem]:
    name = person_name(revision.author)
    return [
        sr.CodeContentItem(codes.DCM.ObserverType, codes.DCM.Person, "HAS OBS CONTEXT"),
        sr.PnameContentItem(codes.DCM.PersonObserverName, name, "HAS OBS CONTEXT"),
    ]


def _section(
    heading: Code, element: Code, text: str, revision: RevisionRecord | None
) -> sr.ContentItem:
    """With `revision`, the section names its own author and time."""
    section = sr.ContainerContentItem(heading, False, relationship_type="CONTAINS")
    words = sr.TextContentItem(element, text.replace("\n", "\r\n"), "CONTAINS")
    section.ContentSequence = sr.ContentSequence(
        [*(_observer(revision) if revision else []), words]
    )
    if revision:
        local_time = signed_at(revision).astimezone()
        section.add_new("ObservationDateTime", "DT", f"{local_time:%Y%m%d%H%M%S}")
    return section
