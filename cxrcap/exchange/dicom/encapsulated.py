"""The report's PDF inside a DICOM object."""

from highdicom.base import SOPClass
from highdicom.sr import CodedConcept
from pydicom import uid
from pydicom.sr.codedict import codes

from ..pdf import as_pdf
from ..text import TITLE
from .instances import InstanceBuilder, reference


def as_encapsulated_pdf(builder: InstanceBuilder) -> bytes:
    pdf = as_pdf(builder.study)
    document = SOPClass(
        study_instance_uid=builder.study_uid,
        sop_class_uid=uid.EncapsulatedPDFStorage,
        modality="DOC",
        **builder.ids("dicom-pdf"),
    )
    document.ConversionType = "WSD"
    document.AcquisitionDateTime = ""
    document.BurnedInAnnotation = "YES"  # the pages name the patient
    document.DocumentTitle = f"{TITLE} with addendum" if builder.earlier else TITLE
    document.ConceptNameCodeSequence = [
        CodedConcept.from_code(codes.CID7000.DiagnosticImagingReport)
    ]
    document.VerificationFlag = "VERIFIED"
    document.MIMETypeOfEncapsulatedDocument = "application/pdf"
    document.EncapsulatedDocument = pdf + b"\0" * (len(pdf) % 2)
    document.EncapsulatedDocumentLength = len(pdf)
    if builder.films:
        document.SourceInstanceSequence = [reference(film) for film in builder.films.values()]
    builder.refer_to_amended(document, "dicom-pdf")
    return builder.finish(document)
