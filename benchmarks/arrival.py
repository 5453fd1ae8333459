"""How long after its quiet period a study is searchable on an idle system.

python -m benchmarks.arrival [--studies 10]

Each study is a report and three images, written to the inbox of `radkin up`. The clock runs from the last file until a
search over HTTP finds the report with its images. Only the quiet period is shortened, and it is taken off the times.
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

import httpx

from tests import feed
from tests.platform import Radkin, eventually

QUIET_SECONDS, IMAGES = 3, 3


def seconds_for(number: int, inbox: Path, client: httpx.Client) -> float:
    accession, patient, phrase = f"ACC{number:05}", f"MRN{number:05}", f"nodule of {number + 3} mm"
    (inbox / f"{number}.csv").write_bytes(feed.table(feed.row(accession, patient, f"There is a {phrase}.")))
    for place in range(IMAGES):
        image = feed.dicom(accession, patient, seed=IMAGES * number + place, series=place + 1)
        (inbox / f"{number}-{place}.dcm").write_bytes(image)
    began = time.perf_counter()

    def is_found() -> bool:
        hits = client.post("/v1/search", json={"text": f'"{phrase}"'}).raise_for_status().json()["hits"]
        return any(hit["preview_url"] for hit in hits)

    eventually(is_found)
    return time.perf_counter() - began - QUIET_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=10)
    arguments, rng, seconds = parser.parse_args(), random.Random(0), []
    with tempfile.TemporaryDirectory() as scratch:
        radkin = Radkin(Path(scratch, "home"), {"quiet_seconds": QUIET_SECONDS})
        with radkin.up(Path(scratch, "up.log")) as (_, client):
            for number in range(arguments.studies + 1):
                # So that studies do not arrive in step with the scans.
                time.sleep(rng.uniform(0, 2))
                seconds.append(seconds_for(number, radkin.home / "inbox", client))
    first, *later = seconds
    print(f"Median {statistics.median(later):.1f} s, longest {max(later):.1f} s")
    print(f"The first study, for which the workers load their models: {first:.1f} s")


if __name__ == "__main__":
    main()
