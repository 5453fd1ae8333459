"""Measure how recommendations of further imaging are read.

RADKIN_TEST_DATA=... python -m benchmarks.recommendations [--show] [FILE]...
"""

import argparse
from collections import Counter

from benchmarks.corpora import Record, records, report_of
from encoders.language import Language, load_language
from ingest.worklists.recommendations import recommendations
from schemas.records.follow_up import Examination, Recommendation

FILES = ("whole_body/recommendations.jsonl", "whole_body/reports.jsonl")


def _read(language: Language, record: Record) -> tuple[str, list[Recommendation]]:
    report = report_of({"impression": record["text"]} if "text" in record else record)
    exam = Examination((record["modality"],) if "modality" in record else (), ())
    return report.text, recommendations(report, language.read_report(report).findings, exam)


def _score(labels: list[Record], read: list[Recommendation]) -> Counter[str]:
    """Each label is compared with the reading that is most like it, and no reading is used twice."""
    score = Counter(labelled=bool(labels), read=bool(read), both=bool(labels and read))
    left = [
        {
            "modality": next(iter(r.modalities), None),
            "months": r.months and round(r.months, 1),
            "conditional": r.conditional,
        }
        for r in read
    ]
    for given in labels:
        label = given | {"months": given["months"] and round(given["months"], 1)}
        nearest = max(left, key=lambda one: sum(one[field] == label[field] for field in one), default={})
        left = [one for one in left if one is not nearest]
        score.update(["labels", *(field for field in nearest if nearest[field] == label[field])])
        if label["months"] is not None:
            score.update(intervals=1, right_intervals=nearest.get("months") == label["months"])
    return score + Counter(extra=len(left))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="Print where the reading and the labels differ.")
    parser.add_argument("files", nargs="*", default=FILES, help="Labelled reports, in JSON Lines.")
    arguments, language = parser.parse_args(), load_language()
    for name in arguments.files:
        total = Counter[str]()
        for record in records(name):
            text, read = _read(language, record)
            total += (score := _score(record["follow_up"], read))
            if arguments.show and (
                score["extra"] or any(score[f] < score["labels"] for f in ("modality", "months", "conditional"))
            ):
                readings = [(text[r.start : r.end], r.modalities, r.months, r.conditional) for r in read]
                print(f"  ...{text[-250:]!r}\n    labelled {record['follow_up']}\n    read {readings}")
        print(
            f"{name}: F1 {2 * total['both'] / (total['labelled'] + total['read']):.3f} ({total['both']} of "
            f"{total['labelled']} found, {total['read'] - total['both']} wrongly); stated intervals "
            f"{total['right_intervals']} of {total['intervals']}; of {total['labels']} recommendations, months "
            f"{total['months']}, modality {total['modality']}, conditional {total['conditional']}; "
            f"{total['extra']} more were read"
        )


if __name__ == "__main__":
    main()
