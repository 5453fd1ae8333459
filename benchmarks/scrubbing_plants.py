"""Plants invented identifiers in real reports, and tells whether each is gone afterwards."""

import random
import re
import tomllib
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from pypinyin import lazy_pinyin

SHIFT_DAYS = -23
KINDS = {
    "patient": "known name", "mrn": "id", "id": "id", "national": "id", "extension": "id", "ip": "web",
    "person": "other name", "listed": "other name", "spaced": "other name", "given": "other name",
    "surname": "other name", "lower": "other name", "whole": "other name", "hospital": "place", "town": "place",
    "address": "address", "phone": "phone", "email": "web", "url": "web", "date": "date", "birth": "date",
    "age": "age",
}  # fmt: skip


@dataclass(frozen=True)
class Plant:
    kind: str
    text: str
    pieces: tuple[str, ...]
    """It has leaked if any one of these is left."""
    moved: str = ""
    """How a date should read afterwards."""


@dataclass(frozen=True)
class Case:
    language: str
    text: str
    blank: str
    """The same text without the plants."""
    plants: tuple[Plant, ...]
    name: str
    mrn: str

    def leaked(self, plant: Plant, output: str) -> bool:
        output = re.sub(r"\[[A-Z_]+\]|90\+", "\0", output)
        for other in self.plants:
            if other.moved and other.moved != plant.text:
                output = output.replace(other.moved, "\0")
        return any(_count(piece, output) > _count(piece, self.blank) for piece in plant.pieces)


def _count(piece: str, text: str) -> int:
    before, after = (
        r"\d" if edge.isdecimal() else "[A-Za-z]" if edge.isascii() else r"\0x" for edge in (piece[0], piece[-1])
    )
    return len(re.findall(rf"(?<!{before}){re.escape(piece)}(?!{after})", text, re.IGNORECASE))


class Planter:
    """Makes the identifiers of one invented study."""

    def __init__(self, language: str, wordings: dict[str, Any], rng: random.Random) -> None:
        self.language, self.wordings, self.rng = language, wordings, rng
        self.given, self.surname = self.pick("given"), self.pick("surnames")
        self.mrn = self.digits("00########")

    def pick(self, key: str) -> str:
        values = self.wordings[key]
        return str(self.rng.choice(values.split() if isinstance(values, str) else values)).replace("_", " ")

    def digits(self, shape: str) -> str:
        figures = "０１２３４５６７８９" if re.search("[０-９]", shape) else "0123456789"
        return re.sub("#", lambda _: self.rng.choice(figures), shape)

    def recorded_name(self) -> str:
        if self.language == "zh" and self.rng.random() < 0.4:
            return "^".join("".join(lazy_pinyin(part)).upper() for part in (self.surname, self.given))
        return self.surname + self.given if self.language == "zh" else f"{self.surname}^{self.given}".upper()

    def plant(self, slot: str) -> Plant:
        kind = KINDS[slot]
        if kind.endswith("name"):
            text = self.name(slot)
            return Plant(kind, text, tuple(re.findall(r"[一-鿿]|[^\W\d]{2,}", text)))
        if kind == "date":
            shape, day = self.pick("dates"), date(2012, 1, 1) + timedelta(self.rng.randrange(4500))
            if slot == "birth":
                return Plant(kind, text := _spell(shape, day.replace(year=day.year - 60)), (text,))
            day = day if "{d" in shape or "{nth" in shape else day.replace(day=15)
            return Plant(kind, text := _spell(shape, day), (text,), _spell(shape, day + timedelta(SHIFT_DAYS)))
        marked = self.marked(slot)
        pieces = re.findall("<(.*?)>", marked) or re.findall(r"\d{3,}", marked) or [marked]
        return Plant(kind, re.sub("[<>]", "", marked), tuple(pieces))

    def name(self, slot: str) -> str:
        given, surname = (
            (self.given, self.surname) if slot == "patient" else (self.pick("given"), self.pick("surnames"))
        )
        if slot in ("given", "surname"):
            return given if slot == "given" else surname
        if slot == "whole":
            return self.pick("wholes")
        if slot == "lower":
            return f"{given} {surname}".lower()
        if self.language == "zh":
            return (" " if slot == "spaced" else "").join(surname + given)
        forms = [f"{given} {surname}"] * 3 + [f"{given} R. {surname}", f"{given[0]}. {surname}"]
        if slot != "person":
            forms += [f"{surname}, {given}", f"{surname},{given}".upper(), f"{surname.upper()}, {given} T"]
        return self.rng.choice(forms)

    def marked(self, slot: str) -> str:
        match slot:
            case "mrn":
                return self.rng.choice([self.mrn, self.mrn.lstrip("0")])
            case "age":
                return f"<{self.rng.randint(90, 104)}>"
            case "extension":
                return self.digits("4###")
            case "ip":
                return self.digits("<10.1#.2#.1##>")
            case "email":
                return self.digits(self.rng.choice(["<k.osei##>@<example>.org", "<139########>@<example>.com.cn"]))
            case "url":
                return self.digits(
                    self.rng.choice(["https://<pacs.example>.org/v?s=<######>", "<yun.example>.cn/r/<#####>"])
                )
            case "address":
                return self.digits(self.pick("addresses").replace("#", "1##").replace("%", "4####"))
            case _:
                return self.digits(self.pick(f"{slot}s"))


def _spell(shape: str, day: date) -> str:
    suffix = "th" if 3 < day.day < 21 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
    fields = {key: day.strftime(f"%{key[0]}") for key in ("Y", "y", "mm", "dd", "B", "b")}
    return shape.format(m=day.month, d=day.day, nth=f"{day.day}{suffix}", **fields)


def make_cases(wordings_file: Path, reports: dict[str, list[str]], rounds: int, seed: int) -> list[Case]:
    """Plant every sentence `rounds` times, each between two sentences of a report in its language."""
    rng, cases = random.Random(seed), []
    for language, wordings in tomllib.loads(wordings_file.read_text("utf-8")).items():
        for sentence in wordings["sentences"] * rounds:
            planter, report = Planter(language, wordings, rng), rng.choice(reports[language])
            literal = re.split(r"\{\w+\}", sentence := sentence.replace("{initial}", "K"))
            plants = [planter.plant(slot) for slot in re.findall(r"\{(\w+)\}", sentence)]
            filled = literal[0] + "".join(plant.text + rest for plant, rest in zip(plants, literal[1:], strict=True))
            if language == "en" and rng.random() < 0.1:  # Some systems print everything in capitals.
                filled, report = filled.upper(), report.upper()
                plants = [Plant(plant.kind, plant.text.upper(), plant.pieces, plant.moved.upper()) for plant in plants]
            cut = rng.choice([0, len(report), *(match.end() for match in re.finditer(r"\. |。", report))])
            gap = "\n" if not sentence.endswith((".", "。")) or cut == len(report) else " " * (language == "en")
            text, blank = (f"{report[:cut]}{gap}{middle}{gap}{report[cut:]}" for middle in (filled, "\0".join(literal)))
            cases.append(Case(language, text, blank, tuple(plants), planter.recorded_name(), planter.mrn))
    return cases
