"""Writes the demo as a hospital would export it."""

import csv
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from radkin.demo.canvas import LEFT, Canvas
from radkin.demo.history import PastReport, past_reports
from radkin.demo.visits import Visit, demo_visits

SIZE = 384
SLICE_MM = 2
SOP_CLASSES = {
    "CT": uid.CTImageStorage,
    "MR": uid.MRImageStorage,
    "CR": uid.ComputedRadiographyImageStorage,
    "US": uid.UltrasoundImageStorage,
}


def write_demo_feed(folder: Path, today: date) -> None:
    """The same bytes for the same day. Of the reports that have images, every third is a text file."""
    reports, rows = folder / "reports", []
    reports.mkdir(parents=True, exist_ok=True)
    for index, visit in enumerate(demo_visits(today)):
        study = folder / "dicom" / visit.accession
        study.mkdir(parents=True, exist_ok=True)
        for instance in instances(visit):
            instance.save_as(study / f"IM{instance.InstanceNumber:04}.dcm", enforce_file_format=True)
        if index % 3:
            rows.append(_row(visit))
        else:
            (reports / f"{visit.accession}.txt").write_text(visit.report, "utf-8")
    _write_table(reports / "ris_export.csv", rows)
    _write_table(reports / "history.csv", past_rows(today))


def _write_table(path: Path, rows: list[dict[str, str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)


def _row(visit: Visit) -> dict[str, str]:
    return {
        "patient_id": visit.patient.id,
        "patient_name": visit.patient.name,
        "accession_number": visit.accession,
        "study_instance_uid": visit.uid(),
        "study_date": visit.day.isoformat(),
        "department": visit.exam.department,
        "status": "final",
        "report_text": visit.report,
    }


def past_rows(today: date) -> list[dict[str, str]]:
    return [_past_row(number, report) for number, report in enumerate(past_reports(today))]


def _past_row(number: int, report: PastReport) -> dict[str, str]:
    return {
        "patient_id": report.patient.id,
        "patient_name": report.patient.name,
        "sex": report.patient.sex,
        "birth_date": report.patient.born.isoformat(),
        "accession_number": f"RH{report.day:%y%m%d}{number:03}",
        "study_date": report.day.isoformat(),
        **dict(zip(("modality", "body_part", "department"), report.exam, strict=True)),
        "status": "final",
        "report_text": report.text,
    }


def instances(visit: Visit) -> Iterator[Dataset]:
    exam = visit.exam
    for index in range(exam.slices):
        canvas = Canvas(visit.patient.number, (2 * index + 1) / exam.slices - 1, visit.day.toordinal() + index)
        exam.draw(canvas, visit.lesion)
        dataset = _header(visit, index + 1)
        _add_pixels(dataset, canvas.scan(SIZE, exam.noise))
        yield dataset


def _header(visit: Visit, number: int) -> Dataset:
    exam, patient, ds = visit.exam, visit.patient, Dataset()
    ds.file_meta = FileMetaDataset()
    ds.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    ds.SpecificCharacterSet = "ISO_IR 192"
    ds.SOPClassUID, ds.SOPInstanceUID = SOP_CLASSES[exam.modality], visit.uid(str(number))
    ds.PatientName, ds.PatientID, ds.PatientSex = patient.name, patient.id, patient.sex
    ds.PatientBirthDate, ds.StudyDate = f"{patient.born:%Y%m%d}", f"{visit.day:%Y%m%d}"
    ds.StudyInstanceUID, ds.SeriesInstanceUID = visit.uid(), visit.uid("series")
    ds.AccessionNumber, ds.SeriesNumber, ds.InstanceNumber = visit.accession, 1, number
    ds.Modality, ds.BodyPartExamined, ds.InstitutionalDepartmentName = exam.modality, exam.body_part, exam.department
    ds.StudyDescription = ds.SeriesDescription = exam.description
    ds.ImageType, ds.BurnedInAnnotation = ["ORIGINAL", "PRIMARY"], "NO"
    ds.WindowCenter, ds.WindowWidth = exam.window
    ds.PixelSpacing = [round(exam.field_mm / SIZE, 4)] * 2
    if exam.body_part == "LEG":
        ds.Laterality = "L" if visit.lesion.side == LEFT else "R"
    if exam.slices > 1:
        ds.ImageType.append("AXIAL")
        ds.FrameOfReferenceUID, ds.SliceThickness = visit.uid("frame"), SLICE_MM
        ds.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        ds.ImagePositionPatient = [-exam.field_mm / 2, -exam.field_mm / 2, -SLICE_MM * number]
    return ds


def _add_pixels(ds: Dataset, values: np.ndarray) -> None:
    if ds.Modality == "CT":
        ds.RescaleSlope, ds.RescaleIntercept, ds.RescaleType = 1, -1024, "HU"
        values = values + 1024
    bits, dtype = (8, "u1") if ds.Modality == "US" else (12, "<u2")
    stored = np.clip(values.round(), 0, 2**bits - 1).astype(dtype)
    ds.set_pixel_data(stored, "MONOCHROME2", bits, generate_instance_uid=False)
