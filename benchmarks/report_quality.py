"""Measure the checks of reports: planted conflicts of side and sex found, and untouched reports flagged.

RADKIN_TEST_DATA=... python -m benchmarks.report_quality [--show KIND]... [FILE]...
"""

import argparse
import random
import re
from collections import Counter
from collections.abc import Iterator

from benchmarks.corpora import CORPORA, Record, records, report_of
from encoders.language import Language, load_language
from encoders.report_checks import check_report
from encoders.report_checks.sex import sex_conflicts
from encoders.report_checks.sides import side_conflicts
from encoders.report_checks.text import ReportText
from schemas.records.report_flags import ReportFlag
from schemas.records.study import Report, Sex
from schemas.settings.worklists import WorklistSettings

_SIDE = re.compile(r"\b(?:left|right)\b|左(?!右)|(?<!左)右", re.IGNORECASE)
_NEXT = re.compile(r"[ -]\w+|[一-鿿]{2}")
_OTHER = {"left": "right", "right": "left", "左": "右", "右": "左"}
_SEXES: dict[str, Sex] = {"female": "F", "male": "M"}
_WRONG_SEX: dict[str, Sex] = dict.fromkeys(("uterus", "ovary", "vagina"), "M")
_WRONG_SEX |= dict.fromkeys(("prostate", "scrotum", "penis", "seminal vesicle"), "F")
_OF_THE_OTHER_SEX = {
    "F": ["The prostate is enlarged.", "Normal seminal vesicles.", "Small left scrotal hydrocele.", "前列腺钙化。"],
    "M": ["The uterus is unremarkable.", "A 3 cm right ovarian cyst.", "No adnexal mass.", "子宫肌瘤。"],
}


def _swapped(text: str) -> str:
    return _SIDE.sub(lambda found: _OTHER[found[0].lower()], text)


def _planted_sides(record: Record, rng: random.Random) -> Iterator[tuple[str, Record]]:
    """Plants go by words alone, so that they do not depend on what the checks can read."""
    report = report_of(record)
    record = {name: report.section(name) for name in ("history", "findings", "impression")}
    findings, impression = record["findings"].lower(), record["impression"]
    if not impression and len(set(_SIDE.findall(findings))) == 1 and not re.search("[双两]|bilateral|both", findings):
        clause = rng.choice([each for each in re.split(r"[，。；\n]|\. ", findings) if _SIDE.search(each)])
        yield "a clause made the impression", record | {"impression": _swapped(clause)}
    if not findings or len(sides := {side.lower() for side in _SIDE.findall(impression)}) == 0:
        return
    if len(sides) == 1 and sides == set(_SIDE.findall(findings)):
        yield "the only side swapped", record | {"impression": _swapped(impression)}
    phrases = {
        found[0] + word[0] for found in _SIDE.finditer(impression) if (word := _NEXT.match(impression, found.end()))
    }
    repeated = sorted(each for each in phrases if each.lower() in findings and _swapped(each).lower() not in findings)
    if repeated:
        phrase = rng.choice(repeated)
        yield "one phrase swapped", record | {"impression": impression.replace(phrase, _swapped(phrase))}


def _for_any_sex(text: ReportText, is_of_the_chest: bool) -> list[ReportFlag]:
    """Where no sex is recorded: organs of both, or one that a chest radiograph is said to show."""
    flags = [*sex_conflicts(text, "F"), *sex_conflicts(text, "M")]
    history = [range(each.start, each.end) for each in text.of_section("history")]
    is_seen = any(all(flag.first.start not in span for span in history) for flag in flags)
    return flags[:1] if len(flags) == 2 or (is_of_the_chest and is_seen) else []


def _show(label: str, report: Report, flag: ReportFlag) -> None:
    quotes = (report.text[each.start : each.end] for each in (flag.first, flag.second) if each)
    print(f"  {label} {flag.kind} {flag.concept}: {' <> '.join(map(repr, quotes))}")


def _measure(language: Language, name: str, show: list[str]) -> Counter[str]:
    lists, rng, counts = WorklistSettings(), random.Random(0), Counter[str]()
    critical, important = (
        [*map(language.read_phrase, each)] for each in (lists.critical_findings, lists.important_findings)
    )
    for record in records(name):
        reading, sex = language.read(report := report_of(record)), _SEXES.get(record.get("sex", ""))
        flags, text = check_report(report, sex, reading, critical, important), ReportText(report)
        flags += [] if sex else _for_any_sex(text, is_of_the_chest="openi" in name)
        kinds = {flag.kind for flag in flags}
        counts.update(["reports", *kinds, *["side or sex"] * bool(kinds & {"side", "sex"})])
        for flag in (flag for flag in flags if flag.kind in show):
            _show(record["id"], report, flag)
        for wrong in {_WRONG_SEX[site] for site in reading.extracted.sites if site in _WRONG_SEX}:
            is_found = bool(sex_conflicts(text, wrong))
            counts.update({"planted, the other sex": 1, "found, the other sex": is_found})
            if "missed" in show and not is_found:
                print(f"  {record['id']} missed as {wrong}: {report.text!r}")
        if sex:
            added = record | {"findings": f"{record['findings']}\n{rng.choice(_OF_THE_OTHER_SEX[sex])}"}
            is_found = bool(sex_conflicts(ReportText(report_of(added)), sex))
            counts.update({"planted, a sentence added": 1, "found, a sentence added": is_found})
        for plant, planted in _planted_sides(record, rng):
            report = report_of(planted)
            is_found = bool(side_conflicts(ReportText(report), language.read_report(report).findings))
            counts.update({f"planted, {plant}": 1, f"found, {plant}": is_found})
            if "missed" in show and not is_found:
                print(f"  {record['id']} missed: {planted['findings']!r} <> {planted['impression']!r}")
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    kinds = ["side", "sex", "omission", "critical", "missed"]
    parser.add_argument("--show", action="append", default=[], choices=kinds, help="Print these flags, or the misses.")
    parser.add_argument("files", nargs="*", default=[*CORPORA, "whole_body/reports.jsonl"], help="In JSON Lines.")
    arguments, language, total = parser.parse_args(), load_language(), Counter[str]()
    for name in arguments.files:
        total += (counts := _measure(language, name, arguments.show))
        print(name, dict(sorted(counts.items())))
    print("all", dict(sorted(total.items())))


if __name__ == "__main__":
    main()
