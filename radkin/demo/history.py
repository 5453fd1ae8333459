"""Two years of invented reports without images, so that counts, worklists and lesions have something to show."""

import random
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import count, product
from typing import Any, NamedTuple

from radkin.demo.visits import Patient, load

DAYS = 730
_FIRST_NUMBER = 1000
_NAMES = {
    "en": [
        "^".join(each)
        for each in product(
            ("Ambercroft", "Dovewater", "Hazelmere", "Quenby", "Wexcombe"),
            ("Arden", "Ellery", "Linden", "Marlowe", "Tamsyn"),
        )
    ],
    "zh": ["".join(each) for each in product("褚酆蒯逄郗", ("知微", "砚秋", "景行", "南星", "若川"))],
}


class PastReport(NamedTuple):
    patient: Patient
    day: date
    exam: Sequence[str]
    """Modality, body part and department."""
    text: str


def _patient(chance: random.Random, number: int, language: str, sex: str | None, today: date) -> Patient:
    born = today - timedelta(round(365.25 * chance.triangular(25, 88, 66)))
    return Patient(number, chance.choice(_NAMES[language]), sex or chance.choice("FM"), born)


def _of_case(data: dict[str, Any], case: dict[str, Any], numbers: Iterator[int], today: date) -> Iterator[PastReport]:
    """One report in each equal part of the two years, so that no month is crowded or bare."""
    for index in range(case["times"]):
        chance, language = random.Random(number := next(numbers)), ("en", "zh")[index % 2]
        words, exam = data["words"][language], data["exams"][case["exam"]]
        patient = _patient(chance, number, language, case.get("sex"), today)
        ago = int(DAYS * ((index + chance.random()) / case["times"]) ** (2 if case.get("rising") else 1))
        side, other = chance.sample(words["sides"], 2)
        drawn = {"side": side, "other": other, "mm": chance.choice((7, 9))}
        yield PastReport(patient, today - timedelta(ago), exam, words["form"].format(*case[language]).format(**drawn))
        if "then" in case and (ago := ago - 30 * case["months"] - chance.randrange(20)) >= 0 and chance.random() < 0.7:
            text = words["form"].format(*case["then"][language]).format(**drawn)
            yield PastReport(patient, today - timedelta(ago), exam, text)


def _of_course(data: dict[str, Any], course: dict[str, Any], number: int, today: date) -> Iterator[PastReport]:
    languages = ["en" if findings.isascii() else "zh" for _, findings, _ in course["visits"]]
    patient = _patient(random.Random(number), number, languages[0], course["sex"], today)
    for language, (ago, *sections) in zip(languages, course["visits"], strict=True):
        text = data["words"][language]["form"].format(*sections)
        yield PastReport(patient, today - timedelta(ago), data["exams"][course["exam"]], text)


def past_reports(today: date) -> list[PastReport]:
    """The same reports on any day, each as many days old."""
    data, numbers = load("history.toml"), count(_FIRST_NUMBER)
    followed = [each for course in data["courses"] for each in _of_course(data, course, next(numbers), today)]
    return followed + [each for case in data["cases"] for each in _of_case(data, case, numbers, today)]
