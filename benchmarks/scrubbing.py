"""Measure the scrubber: planted identifiers removed, real text left alone, and speed.

    RADKIN_TEST_DATA=... python -m benchmarks.scrubbing [--presidio ENV/bin/python]

Presidio runs on the English texts, from an environment of its own:

    micromamba create -y -p ENV -c conda-forge python=3.11 pip spacy spacy-model-en_core_web_lg
    ENV/bin/pip install presidio-analyzer
"""

import argparse
import json
import os
import random
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

from benchmarks.scrubbing_plants import SHIFT_DAYS, Case, make_cases
from ingest.deid.text import Scrubber

HERE = Path(__file__).parent
CORPORA = {
    "openi": "openi/reports.jsonl",
    "medpix": "medpix/cases.jsonl",
    "openi_zh": "openi/reports_zh.jsonl",
    "zh_ultrasound": "zh_ultrasound/reports.jsonl",
}
CLINICAL_SENTENCES = ("检查示{}，请结合临床。", "病灶位于{}。", "{}未见异常。")
ROUNDS = 10
PRESIDIO_SAMPLE = 400


def read_reports(path: Path) -> list[str]:
    records = map(json.loads, path.read_text("utf-8").splitlines())
    return [
        "\n".join(filter(None, (record[key] for key in ("history", "findings", "impression")))) for record in records
    ]


def run_presidio(python: Path, texts: list[str]) -> tuple[list[str], float]:
    command = [python, HERE / "scrubbing_presidio.py"]
    answer = json.loads(
        subprocess.run(command, input=json.dumps(texts), stdout=subprocess.PIPE, text=True, check=True).stdout
    )
    return answer["outputs"], answer["seconds"]


def print_removed(title: str, cases: list[Case], outputs: list[str], show_leaks: bool = False) -> None:
    planted, removed = Counter[str](), Counter[str]()
    for case, output in zip(cases, outputs, strict=True):
        for plant in case.plants:
            leaked = case.leaked(plant, output)
            planted.update([plant.kind, "all"])
            removed.update([] if leaked else [plant.kind, "all"])
            if leaked and show_leaks:
                at = max(output.find(piece, max(0, case.text.find(plant.text) - 40)) for piece in plant.pieces)
                print(f"  leak: {plant.text!r} in {output[max(0, at - 20) : at + 20]!r}")
    print(title)
    for kind, count in sorted(planted.items()):
        print(f"  {kind:12}{removed[kind]:6} of {count:5}  {removed[kind] / count:7.2%}")


def print_masked(title: str, texts: list[str], outputs: list[str]) -> None:
    """Every word that goes counts as wrongly masked, even the few real names and ids in the corpora."""
    words = lost = 0
    for text, output in zip(texts, outputs, strict=True):
        before, after = (Counter(re.findall(r"[一-鿿]|[A-Za-z\d]+", each)) for each in (text, output))
        words, lost = words + before.total(), lost + (before - after).total()
    same = sum(text == output for text, output in zip(texts, outputs, strict=True))
    print(f"  {title:32}{same / len(texts):8.2%} of {len(texts)} unchanged, {lost / words:.3%} of {words} words masked")


def print_common_words(path: Path) -> None:
    """A few of the words are real names and places, and many are fragments that no sentence would hold alone."""
    counts = {word: int(count) for word, count in map(str.split, path.read_text("utf-8").splitlines())}
    sentences = {frame.format(word): word for word in counts for frame in CLINICAL_SENTENCES}
    masked = [word for sentence, word in sentences.items() if Scrubber().scrub(sentence) != sentence]
    by_count = sum(counts[word] for word in masked) / sum(counts[word] for word in sentences.values())
    print(f"Common Chinese words in clinical sentences: {by_count:.3%} of their uses are masked,", end=" ")
    print(f"and {len(masked) / len(sentences):.2%} of the words: {' '.join(dict.fromkeys(masked))}")


def seconds_to_scrub(text: str) -> float:
    started = time.process_time()
    Scrubber(["White^John", "张三"], ["0012345"], SHIFT_DAYS).scrub(text)
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--presidio", type=Path, help="the Python of an environment that has Presidio")
    parser.add_argument("--wordings", type=Path, nargs="+", default=sorted(HERE.glob("scrubbing_wordings/*.toml")))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--leaks", action="store_true", help="print each identifier that is left")
    args = parser.parse_args()
    corpora = {name: read_reports(Path(os.environ["RADKIN_TEST_DATA"]) / path) for name, path in CORPORA.items()}
    reports = {"en": corpora["openi"] + corpora["medpix"], "zh": corpora["openi_zh"] + corpora["zh_ultrasound"]}
    cases = [case for file in args.wordings for case in make_cases(file, reports, ROUNDS, args.seed)]

    for language in reports:
        chosen = [case for case in cases if case.language == language]
        started = time.process_time()
        outputs = [str(Scrubber([case.name], [case.mrn], SHIFT_DAYS).scrub(case.text)) for case in chosen]
        seconds = time.process_time() - started
        print_removed(
            f"Radkin, {language}: {seconds / len(chosen) * 1000:.1f} ms a report", chosen, outputs, args.leaks
        )
        if language == "en":
            by_rules = [Scrubber([case.name], [case.mrn], SHIFT_DAYS).scrub_by_rules(case.text) for case in chosen]
            print_removed("Radkin without its model, en", chosen, by_rules)
        moved = [
            plant.moved in out
            for case, out in zip(chosen, outputs, strict=True)
            for plant in case.plants
            if plant.moved
        ]
        print(f"  {sum(moved)} of {len(moved)} dates read exactly as the moved date would have been written")
        if args.presidio and language == "en":
            sample = random.Random(args.seed).sample(chosen, min(PRESIDIO_SAMPLE, len(chosen)))
            outputs, theirs = run_presidio(args.presidio, [case.text for case in sample])
            ratio = theirs / len(sample) / (seconds / len(chosen))
            print_removed(f"Presidio, en: {ratio:.0f} times Radkin's CPU time", sample, outputs)

    print("Reports with nothing planted")
    for name, texts in corpora.items():
        started = time.process_time()
        outputs = [Scrubber().scrub(text) for text in texts]
        print_masked(f"Radkin, {name}, {(time.process_time() - started) / len(texts) * 1000:.1f} ms", texts, outputs)
        if args.presidio and "zh" not in name:
            print_masked(
                f"Presidio, {name}", texts[:PRESIDIO_SAMPLE], run_presidio(args.presidio, texts[:PRESIDIO_SAMPLE])[0]
            )

    print_common_words(Path(os.environ["RADKIN_TEST_DATA"]) / "whole_body/zh_words.tsv")
    long = "\n".join(case.text for case in cases[::3])
    ratio = seconds_to_scrub(long[:100_000] + long[-100_000:]) / seconds_to_scrub(long[:10_000] + long[-10_000:])
    print(f"200,000 characters take {ratio:.1f} times as long as 20,000")


if __name__ == "__main__":
    main()
