"""Sets without a manifest: `PATIENT/DATE/report.txt` beside its images."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from ingest.formats.dispatch import is_litter
from ingest.research.listing import PICTURE_ENDINGS, VOLUME_ENDINGS, Listing

_REPORT = re.compile(r"(?:report|报告)\.txt", re.IGNORECASE)
_DATE = re.compile(r"\d{4}[-_.年]?\d\d?[-_.月]?\d\d?日?(?!\d)|\d\d?[-_.]\d\d?[-_.]\d{4}(?!\d)")
_NOT_NAMES = {"patient", "pat", "pt", "subject", "subj", "sub", "case", "id", "mrn", "ct", "mr", "mri", "患者", "病例"}
_OVERLAY = re.compile(r"(?<![a-z])(?:seg(?:mentation)?|mask|label|roi|gt)s?(?![a-z])", re.IGNORECASE)


def read_folder(patient: str, visit: str, names: Sequence[str]) -> list[Listing]:
    """The listings of one folder, given the names of its files, with paths from the folder above the patient's."""
    report, day = next(filter(_REPORT.fullmatch, names), ""), _DATE.match(visit)
    if not (report and patient and visit):
        return []
    # A hospital's export can have a thumbnail beside its report, but hardly a volume.
    has_dicom = any(PurePosixPath(name).suffix.lower() in ("", ".dcm", ".ima") and name[0] != "." for name in names)
    endings = VOLUME_ENDINGS + (PICTURE_ENDINGS if day and not has_dicom else ())
    fields = {"study_date": [day[0].replace("_", "-")]} if day else {"detail": [visit]}
    # The folder may bear the patient's name, with or without a number.
    words = [word for word in re.findall(r"[^\W\d_]{2,}", patient) if word.lower() not in _NOT_NAMES]
    fields |= {
        "patient_name": [" ".join(words)],
        "detail": [*fields.get("detail", ()), *re.findall(r"\d{5,}", patient)],
    }
    return [
        Listing(
            "A patient's folder", patient, visit, fields, f"{patient}/{visit}/{name}", f"{patient}/{visit}/{report}"
        )
        for name in sorted(names)
        if name.lower().endswith(endings) and not _OVERLAY.search(name) and not is_litter(name)
    ]
