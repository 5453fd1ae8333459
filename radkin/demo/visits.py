"""The demo's invented patients, and the report of each of their visits."""

import tomllib
import uuid
from dataclasses import dataclass
from datetime import date
from importlib.resources import files
from typing import Any

from radkin.demo.canvas import LEFT, RIGHT, Lesion
from radkin.demo.exams import EXAMS, Exam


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


def demo_visits() -> list[Visit]:
    wording, visits = _load("reports.toml"), []
    for number, row in enumerate(_load("patients.toml")["patients"]):
        patient = Patient(number, row["name"], row["sex"], row["born"])
        for entry in row["visits"]:
            accession, exam = f"RK{entry['day']:%y%m%d}{number:03}", EXAMS[entry["exam"]]
            side = {"left": LEFT, "right": RIGHT, None: 0}[entry.get("side")]
            lesion = Lesion(entry["shows"], side, entry.get("mm", 0) / exam.field_mm)
            visits.append(
                Visit(patient, accession, entry["day"], exam, lesion, _report(wording, patient, accession, entry))
            )
    return visits


def _report(wording: dict[str, Any], patient: Patient, accession: str, entry: dict[str, Any]) -> str:
    language = "en" if patient.name.isascii() else "zh"
    words, exam = wording[language], wording[entry["exam"]]
    history, findings, impression = exam[entry["shows"]][language]
    if "was_mm" in entry:
        history, findings, impression = words["follow_up"], findings + words["grown"], words["growing"]
    sections = {
        "history": history,
        "technique": exam["technique"][language],
        "findings": findings,
        "impression": impression,
    }
    side = words.get(entry.get("side"), "")
    values = entry | {"side": side, "Side": side.capitalize()}
    text: str = words["form"].format(
        patient=patient,
        accession=accession,
        day=entry["day"],
        **{name: section.format(**values) for name, section in sections.items()},
    )
    return text


def _load(name: str) -> dict[str, Any]:
    return tomllib.loads(files("radkin.demo").joinpath(name).read_text("utf-8"))
