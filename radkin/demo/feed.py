"""Writes the demo as a hospital would export it."""

import csv
from pathlib import Path

from radkin.demo.dicom import instances
from radkin.demo.visits import Visit, demo_visits


def write_demo_feed(folder: Path) -> None:
    """The same bytes each time. Every third report is a text file, and the rest are rows of one table."""
    reports, rows = folder / "reports", []
    reports.mkdir(parents=True, exist_ok=True)
    for index, visit in enumerate(demo_visits()):
        study = folder / "dicom" / visit.accession
        study.mkdir(parents=True, exist_ok=True)
        for instance in instances(visit):
            instance.save_as(study / f"IM{instance.InstanceNumber:04}.dcm", enforce_file_format=True)
        if index % 3:
            rows.append(_row(visit))
        else:
            (reports / f"{visit.accession}.txt").write_text(visit.report, "utf-8")
    with (reports / "ris_export.csv").open("w", encoding="utf-8", newline="") as file:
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
