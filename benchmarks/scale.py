"""Ingest time and workers' memory in a large archive, against the same in a small one.

RADKIN_TEST_DATA=FOLDER python -m benchmarks.scale [--sizes 10000 100000] [--keep FOLDER]

Each archive is filled by `radkin ingest` of one table under `radkin up`. It holds a thousand real reports, repeated for
other patients. The towers run only once for a text, so they cannot hide a step whose cost grows with the archive.
"""

import argparse
import random
import shutil
import statistics
import tempfile
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

from benchmarks.corpora import archive, as_table
from benchmarks.memory import peak_of_children
from tests.platform import Radkin

DISTINCT, MORE, ROUNDS = 1000, 1000, 2


def ingest(home: Path, count: int) -> tuple[float, Counter[str]]:
    """Seconds for each of so many new studies, and the peak memory."""
    texts = random.Random(0).sample(archive(6000), DISTINCT)
    radkin, table = Radkin(home, {}), home.with_suffix(".csv")
    with peak_of_children() as peak, radkin.up(home.with_suffix(".log")) as (_, client):
        held = client.get("/v1/status").json()["studies"]
        table.write_bytes(as_table(list(islice(cycle(texts), count)), held))
        began = time.perf_counter()
        radkin.run("ingest", table, seconds=None)
        seconds = time.perf_counter() - began
        assert client.get("/v1/status").json()["studies"] == held + count
    table.unlink()
    return seconds / count, peak


def workers(peak: Counter[str]) -> int:
    return peak["intake"] + peak["encode"]


def show(what: str, seconds: float, peak: Counter[str]) -> None:
    parts = ", ".join(f"{part} {size / 1e6:.0f}" for part, size in sorted(peak.items()))
    print(f"{what}: {1000 * seconds:.1f} ms a study; workers {workers(peak) / 1e6:.0f} MB ({parts})", flush=True)


def fill(folder: Path, small: int, large: int) -> dict[int, Path]:
    homes = {size: folder / str(size) for size in (small, large)}
    if not homes[small].exists():
        show(f"Filling to {small}, with the towers' work", *ingest(homes[small], small))
    if not homes[large].exists():
        shutil.copytree(homes[small], homes[large], ignore=shutil.ignore_patterns("m.sock*"))
        show(f"Filling to {large}", *ingest(homes[large], large - small))
    return homes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=(10_000, 100_000))
    parser.add_argument(
        "--keep", type=Path, help="a folder in which to keep the archives, so that a later run is quick"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.keep or Path(scratch)).mkdir(exist_ok=True)
        homes = fill(folder, *arguments.sizes)
        rounds = [{size: ingest(home, MORE) for size, home in homes.items()} for _ in range(ROUNDS)]
        seconds = {size: statistics.mean(each[size][0] for each in rounds) for size in homes}
        peaks = {size: max((each[size][1] for each in rounds), key=workers) for size in homes}
        for size, home in homes.items():
            show(f"{MORE} more at {size}", seconds[size], peaks[size])
            index = sum(path.stat().st_size for path in (home / "milvus").rglob("*"))
            print(
                f"  Ledger {(home / 'ledger.sqlite').stat().st_size / size:.0f} bytes a study, index {index / size:.0f}"
            )
    small, large = arguments.sizes
    print(
        f"Time {seconds[large] / seconds[small]:.2f} times, memory {workers(peaks[large]) / workers(peaks[small]):.2f}"
    )


if __name__ == "__main__":
    main()
