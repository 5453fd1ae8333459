"""The time of a text search over HTTP, beside the bare calls that it needs: one encoding and two Milvus searches.

RADKIN_TEST_DATA=FOLDER python -m benchmarks.search [--reports 10000] [--home FOLDER]
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import partial
from pathlib import Path

import httpx
import numpy as np

from benchmarks.corpora import archive, as_table, records
from benchmarks.memory import ALL, peak_of_children
from encoders.sparse import query_vector
from runtime.context import Context
from runtime.startup import start_up
from schemas.settings import Settings
from schemas.study_filter import StudyFilter
from tests.platform import Radkin

Search = Callable[[str], object]

DEPARTMENTS = ("north", "south", "east", "west")
FILTERS = {"departments": ["north"], "date_from": "2020-01-01"}
SELECTION = StudyFilter(departments=("north",), shown_from=date(2020, 1, 1))
ROUNDS, CLIENTS = 2, 8


def queries() -> dict[str, list[str]]:
    cases = records("medpix/cases.jsonl")[:48]
    return {
        "findings": [query[language] for query in records("openi/queries.jsonl") for language in ("en", "zh")],
        "diagnoses": [case["impression"] for case in cases],
        "pasted reports": [case["findings"] for case in cases if case["findings"].strip()],
    }


def over_http(client: httpx.Client, filters: dict[str, object]) -> Search:
    return lambda text: client.post("/v1/search", json={"text": text, "filters": filters}).raise_for_status()


def bare(context: Context, texts: Sequence[str], study_filter: StudyFilter) -> Search:
    """It is given the queries' sparse vectors."""
    version = context.live_version()
    tower = context.text_tower(version.spec.text)
    sparse = {text: query_vector(context.language.read_query(text)) for text in texts}

    def search(text: str) -> None:
        for vector in (tower.encode_query(text), sparse[text]):
            context.index.nearest(version.id, "reports", [vector], study_filter, 100, 30)

    return search


def _timed(search: Search, text: str) -> float:
    began = time.perf_counter()
    search(text)
    return time.perf_counter() - began


def timings(pair: Sequence[Search], texts: Sequence[str], clients: int) -> np.ndarray:
    """Milliseconds, in a row for each of the two. They take turns, so that a slow spell falls on both."""
    seconds: list[list[float]] = [[], []]
    with ThreadPoolExecutor(clients) as threads:
        for _ in range(ROUNDS):
            for search, kept in zip(pair, seconds, strict=True):
                kept += threads.map(partial(_timed, search), texts)
    return 1000 * np.array(seconds)


def compare(title: str, context: Context, client: httpx.Client, filtered: bool, clients: int) -> None:
    print(title)
    measured = {}
    for kind, texts in queries().items():
        pair = (
            over_http(client, FILTERS if filtered else {}),
            bare(context, texts, SELECTION if filtered else StudyFilter()),
        )
        timings(pair, texts[:2], 1)
        measured[kind] = timings(pair, texts, clients)
    measured["all"] = np.hstack(list(measured.values()))
    for kind, both in measured.items():
        (mean, bare_mean), (p95, bare_p95) = both.mean(axis=1), np.percentile(both, 95, axis=1)
        print(
            f"  {kind:15}mean {mean:.0f} ms, p95 {p95:.0f}; bare {bare_mean:.0f}, {bare_p95:.0f}; "
            f"{mean / bare_mean:.2f} times the mean",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=10_000)
    parser.add_argument("--home", type=Path, help="a folder in which to keep the site, so that a later run is quick")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        radkin, table = Radkin(arguments.home or Path(scratch, "home"), {}), Path(scratch, "reports.csv")
        reports = enumerate(archive(arguments.reports))
        table.write_bytes(as_table([{**each, "department": DEPARTMENTS[n % len(DEPARTMENTS)]} for n, each in reports]))
        with peak_of_children() as peak, radkin.up(Path(scratch, "up.log")) as (_, client):
            began = time.perf_counter()
            print(radkin.run("ingest", table).stdout.strip(), f"That took {time.perf_counter() - began:.0f} s.")
            with start_up(Settings(home=radkin.home)) as context:
                compare("Without filters", context, client, False, 1)
                compare("One department of four, and a date", context, client, True, 1)
                compare(f"The same, from {CLIENTS} clients at once", context, client, True, CLIENTS)
    print(f"Peak memory of all processes together: {peak[ALL] / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
