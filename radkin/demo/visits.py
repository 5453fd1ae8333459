"""The demo's kinds of examination, its invented patients, and the report of each of their visits."""

import tomllib
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import partial
from importlib.resources import files
from typing import Any

from radkin.demo import head, radiographs, trunk, ultrasound
from radkin.demo.canvas import LEFT, RIGHT, Canvas, Lesion

_WRITTEN_FOR = date(2025, 12, 31)
"""The day from which the dates in patients.toml look back."""


@dataclass(frozen=True)
class Exam:
    modality: str
    body_part: str
    department: str
    description: str
    draw: Callable[[Canvas, Lesion], None]
    field_mm: int
    noise: float
    window: tuple[int, int]
    """Centre and width."""
    slices: int = 1


EXAMS = {
    "chest_ct": Exam("CT", "CHEST", "chest", "CT chest", trunk.chest, 360, 9, (-600, 1500), 4),
    "abdomen_ct": Exam("CT", "ABDOMEN", "body", "CT abdomen", trunk.abdomen, 360, 8, (50, 400), 4),
    "head_ct": Exam("CT", "HEAD", "neuro", "CT head", partial(head.head, head.CT), 220, 2, (40, 80), 4),
    "brain_mr": Exam("MR", "BRAIN", "neuro", "MR brain T2", partial(head.head, head.T2), 220, 14, (500, 1000), 4),
    "chest_xr": Exam("CR", "CHEST", "emergency", "Chest PA", radiographs.chest, 380, 6, (480, 900)),
    "leg_xr": Exam("CR", "LEG", "orthopaedics", "Lower leg AP", radiographs.lower_leg, 460, 7, (480, 960)),
    "gallbladder_us": Exam("US", "GALLBLADDER", "body", "US gallbladder", ultrasound.gallbladder, 160, 0, (128, 256)),
}


@dataclass(frozen=True)
class Patient:
    number: int
    name: str
    sex: str
    born: date

    @property
    def id(self) -> str:
        return f"00{73_051_000 + 137 * self.number}"

    @property
    def spoken_name(self) -> str:
        return " ".join(reversed(self.name.split("^")))


@dataclass(frozen=True)
class Visit:
    patient: Patient
    accession: str
    day: date
    exam: Exam
    lesion: Lesion
    report: str

    def uid(self, of: str = "study") -> str:
        """A UUID-derived UID (PS3.5 B.2), the same each time."""
        return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, f'radkin-demo/{self.accession}/{of}').int}"


def demo_visits(today: date = _WRITTEN_FOR) -> list[Visit]:
    """The same visits on any day, each as many days old."""
    later = today - _WRITTEN_FOR
    wording, visits = load("reports.toml"), []
    for number, row in enumerate(load("patients.toml")["patients"]):
        patient = Patient(number, row["name"], row["sex"], row["born"] + later)
        for written in row["visits"]:
            entry = written | {"day": written["day"] + later}
            accession, exam = f"RK{entry['day']:%y%m%d}{number:03}", EXAMS[entry["exam"]]
            side = {"left": LEFT, "right": RIGHT, None: 0}[entry.get("side")]
            lesion = Lesion(entry["shows"], side, entry.get("mm", 0) / exam.field_mm)
            report = _report(wording, patient, accession, entry)
            visits.append(Visit(patient, accession, entry["day"], exam, lesion, report))
    return visits


def _report(wording: dict[str, Any], patient: Patient, accession: str, entry: dict[str, Any]) -> str:
    language = "en" if patient.name.isascii() else "zh"
    words, exam = wording[language], wording[entry["exam"]]
    history, findings, impression = exam[entry["shows"]][language]
    if "was_mm" in entry:
        history, findings, impression = words["follow_up"], findings + words["grown"], words["growing"]
    side = words.get(entry.get("side"), "")
    template = words["form"].format(
        patient=patient,
        accession=accession,
        day=entry["day"],
        history=history,
        technique=exam["technique"][language],
        findings=findings,
        impression=impression,
    )
    return str(template.format(**entry | {"side": side, "Side": side.capitalize()}))


def load(name: str) -> dict[str, Any]:
    return tomllib.loads(files("radkin.demo").joinpath(name).read_text("utf-8"))
