"""The time of a text search over HTTP, beside the bare calls that it needs: one encoding and two Milvus searches.

RADKIN_TEST_DATA=FOLDER python -m benchmarks.search [--reports 10000] [--home FOLDER]
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import httpx
import numpy as np

from benchmarks.corpora import archive, as_table, records
from benchmarks.memory import ALL, peak_of_children
from encoders.sparse import query_vector
from ingest.site import Site
from schemas.selection import Selection
from schemas.settings import Settings
from tests.platform import Radkin

ROUNDS = 3


def queries() -> dict[str, list[str]]:
    cases = records("medpix/cases.jsonl")[:48]
    return {
        "findings": [query[language] for query in records("openi/queries.jsonl") for language in ("en", "zh")],
        "diagnoses": [case["impression"] for case in cases],
        "pasted reports": [case["findings"] for case in cases if case["findings"].strip()],
    }


def timings(site: Site, client: httpx.Client, texts: list[str]) -> dict[str, list[float]]:
    version, seconds = site.live_version(), defaultdict(list)
    tower = site.text_tower(version.spec.text)
    for text in texts * ROUNDS:
        sparse = query_vector(site.language.read_query(text))
        began = time.perf_counter()
        client.post("/v1/search", json={"text": text}).raise_for_status()
        between = time.perf_counter()
        site.index.nearest(version.id, "reports", [tower.encode_query(text)], Selection(), 100, 10)
        site.index.nearest(version.id, "reports", [sparse], Selection(), 100, 10)
        seconds["Radkin"].append(between - began)
        seconds["bare"].append(time.perf_counter() - between)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=10_000)
    parser.add_argument("--home", type=Path, help="a folder in which to keep the site, so that a later run is quick")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        radkin, table = Radkin(arguments.home or Path(scratch, "home"), {}), Path(scratch, "reports.csv")
        table.write_bytes(as_table(archive(arguments.reports)))
        with peak_of_children() as peak, radkin.up(Path(scratch, "up.log")) as (_, client):
            began = time.perf_counter()
            print(radkin.run("ingest", table).stdout.strip(), f"That took {time.perf_counter() - began:.0f} s.")
            with Site(Settings(home=radkin.home)) as site:
                timings(site, client, ["warm up"])
                measured = {kind: timings(site, client, texts) for kind, texts in queries().items()}
                measured["all"] = {
                    name: [s for each in measured.values() for s in each[name]] for name in ("Radkin", "bare")
                }
                for kind, seconds in measured.items():
                    figures = {name: 1000 * np.percentile(each, [50, 95]) for name, each in seconds.items()}
                    shown = "; ".join(
                        f"{name} median {p50:.0f} ms, p95 {p95:.0f} ms" for name, (p50, p95) in figures.items()
                    )
                    print(f"{kind:15}{shown}; p95 ratio {figures['Radkin'][1] / figures['bare'][1]:.2f}", flush=True)
    print(f"Peak memory of all processes together: {peak[ALL] / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
