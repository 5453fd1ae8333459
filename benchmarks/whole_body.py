"""How many labelled phrases a cohort counts, through the API, and how long a report takes to read.

RADKIN_TEST_DATA=FOLDER python -m benchmarks.whole_body [REPORTS.jsonl] [--misses]

Each line of the file has an `id`, a `language`, the `history`, `findings` and `impression`, and three lists of phrases:
`present`, `present_translated` and `not_present`.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from fastapi.testclient import TestClient

from benchmarks.corpora import Record, data_file, load_reports
from encoders.language import Language
from ingest.formats.text.sections import split_sections
from runtime.startup import add_first_version, start_up
from schemas.records.study import Scrubbed
from schemas.settings import Settings
from search_api.app import create_app
from services.access import tokens
from tests.feed import ADMIN

_PAGE = 100
_ROWS = {
    ("present", "en"): "Counted, English",
    ("present", "zh"): "Counted, Chinese",
    ("present_translated", ""): "Counted, asked in the other language",
    ("not_present", ""): "Wrongly counted",
}


def members(api: TestClient, phrase: str) -> set[str] | None:
    """The studies that the phrase counts, or None if it is refused."""
    found: set[str] = set()
    while True:
        request = {"filters": {"findings": {"present": [phrase]}}, "limit": _PAGE, "offset": len(found)}
        response = api.post("/v1/search", json=request)
        if response.status_code in (400, 422):
            return None
        hits = response.raise_for_status().json()["hits"]
        found.update(hit["study_id"] for hit in hits)
        if len(hits) < _PAGE:
            return found


def print_counts(api: TestClient, corpus: Sequence[Record], record_ids: dict[str, str], *, misses: bool) -> None:
    outcomes, asked = defaultdict[str, list[bool]](list), cache(partial(members, api))
    for record in corpus:
        for label in ("present", "present_translated", "not_present"):
            for phrase in record[label]:
                studies = asked(phrase)
                counted = any(record_ids[study] == record["id"] for study in studies or ())
                outcomes[_ROWS[label, record["language"] if label == "present" else ""]].append(counted)
                outcomes["Refused"].append(studies is None)
                if misses and counted == (label == "not_present"):
                    print(f"{record['id']} {label}: {phrase}")
    for row in (*_ROWS.values(), "Refused"):
        if found := outcomes[row]:
            print(f"{row:40}{statistics.mean(found):6.3f}  ({sum(found)} of {len(found)})")


def milliseconds(language: Language, text: str) -> float:
    """The best of three, in CPU time, for the findings and the statements."""
    report, times = split_sections(Scrubbed(text)), []
    for _ in range(3):
        began = time.process_time()
        language.read(report)
        times.append(1000 * (time.process_time() - began))
    return min(times)


def print_times(language: Language, corpus: Sequence[Record]) -> None:
    texts = sorted((f"{record['findings']}\n{record['impression']}" for record in corpus), key=len)
    times = [milliseconds(language, text) for text in texts]
    print(f"Reading: median {statistics.median(times):.1f} ms, longest {max(times):.1f} ms")
    sample = "\n".join(texts[len(texts) // 2 :][:5]) + "\n"
    for copies in (1, 8, 64):
        each = 1000 * milliseconds(language, sample * copies) / len(sample * copies)
        print(f"{len(sample) * copies:9,} characters: {each:.1f} ms for each thousand")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reports", nargs="?", type=Path, help="By default, whole_body/reports.jsonl.")
    parser.add_argument("--misses", action="store_true", help="List each phrase that is missed or wrongly counted.")
    arguments = parser.parse_args()
    lines = (arguments.reports or data_file("whole_body/reports.jsonl")).read_text("utf-8").splitlines()
    corpus = [json.loads(line) for line in lines if line.strip()]
    with tempfile.TemporaryDirectory() as home, start_up(Settings(home=Path(home))) as context:
        add_first_version(context.ledger, context.settings.model)
        record_ids = load_reports(context, corpus)
        api = TestClient(
            create_app(context), headers={"Authorization": f"Bearer {tokens.create(context, ADMIN, ADMIN)}"}
        )
        print_counts(api, corpus, record_ids, misses=arguments.misses)
        print_times(context.language, corpus)


if __name__ == "__main__":
    main()
