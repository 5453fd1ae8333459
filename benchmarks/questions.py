"""How the configured language model and the findings reader each do on the same labelled phrases.

RADKIN_TEST_DATA=FOLDER RADKIN_LLM_URL=URL RADKIN_LLM_MODEL=NAME python -m benchmarks.questions [--sample N]

Each phrase is a yes-or-no question about its report, and counts if the answer is a supported yes. The reader counts it
if a cohort of the phrase would hold the report. The file is that of `benchmarks.whole_body`.
"""

import argparse
import json
import random
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.corpora import Record, data_file
from encoders.language import Language, load_language
from encoders.questions.model import LanguageModel
from ingest.formats.text.sections import split_sections
from schemas.api.search import FindingFilters
from schemas.errors import BadQuery
from schemas.records.questions import Outcome, Question
from schemas.records.statements import met_by
from schemas.records.study import Report, Scrubbed
from schemas.settings import load_settings
from schemas.study_filter import qualified
from services.cohorts.criteria import criteria_of

_ROWS = {"present": "Counted", "present_translated": "Counted, in the other language", "not_present": "Wrongly counted"}


def report_of(record: Record) -> Report:
    sections = (f"{name.upper()}: {record[name]}" for name in ("history", "findings", "impression") if record.get(name))
    return split_sections(Scrubbed("\n".join(sections)))


def reader_counts(language: Language, report: Report, phrase: str) -> bool:
    try:
        (criterion,) = criteria_of(language, FindingFilters(present=[phrase]), "findings")
    except BadQuery:
        return False
    stated = [qualified(each) for each in language.read(report).statements]
    return met_by(criterion.condition, stated, ["present"]) is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reports", nargs="?", type=Path, help="By default, whole_body/reports.jsonl.")
    parser.add_argument("--sample", type=int, help="Only so many reports, drawn with a fixed seed.")
    arguments, settings, language = parser.parse_args(), load_settings(), load_language(())
    lines = (arguments.reports or data_file("whole_body/reports.jsonl")).read_text("utf-8").splitlines()
    corpus = [json.loads(line) for line in lines if line.strip()]
    drawn = random.Random(0).sample(corpus, len(corpus))[: arguments.sample]
    cases = [(label, report_of(record), phrase) for record in drawn for label in _ROWS for phrase in record[label]]
    print(f"{settings.llm_model}: {len(cases)} phrases of {len(drawn)} of the {len(corpus)} reports", flush=True)

    def ask(case: tuple[str, Report, str]) -> Outcome:
        return model.answer(case[1], Question(f"Does the report say that this is present: {case[2]}?", "yes_no"))

    began = time.monotonic()
    with LanguageModel(settings) as model, ThreadPoolExecutor(settings.llm_concurrency) as threads:
        outcomes = list(threads.map(ask, cases))
    seconds, counted = time.monotonic() - began, defaultdict[str, list[tuple[bool, bool]]](list)
    for (label, report, phrase), outcome in zip(cases, outcomes, strict=True):
        counted[label].append((outcome.value == "yes", reader_counts(language, report, phrase)))
    print(f"{'':32}{'Model':>12}{'Reader':>12}")
    for label, pairs in counted.items():
        print(f"{_ROWS[label]:32}", *(f"{sum(each)} of {len(each)}".rjust(11) for each in zip(*pairs, strict=True)))
    print("Answers:", dict(Counter(outcome.value or outcome.status for outcome in outcomes)))
    print(f"{seconds / len(cases):.1f} s for each answer")


if __name__ == "__main__":
    main()
