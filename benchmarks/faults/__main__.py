"""Faults under live ingest and search. Exits with 1 if anything was lost, doubled, leaked or wrongly answered.

python -m benchmarks.faults [--faults 100] [--seed 1] [--embedded]

The production size needs PostgreSQL, `redis-server` and `minio`, and the full disk needs the right to mount a tmpfs.
The seed fixes the faults and their timing, but not what the processes are doing when they strike.
"""

import argparse
import shutil
import signal
import statistics
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

from benchmarks.faults.drill import Result, drill


def _spread(seconds: list[float]) -> str:
    return f"{len(seconds)}, median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s"


def report(result: Result) -> None:
    print(f"\n{result.faults.total()} faults of {len(result.faults)} kinds, {result.studies} studies.")
    if "full disk" not in result.faults:
        print("No disk was filled.")
    if result.recoveries:
        print(f"Recoveries: {_spread(result.recoveries)}")
    groups = defaultdict(list)
    for search in result.searches:
        groups[search.during or "at random", search.outcome].append(search.seconds)
    for (during, outcome), seconds in sorted(groups.items()):
        print(f"Searches, {during}, {outcome}: {_spread(seconds)}")
    print(*result.problems or ["Every study is searchable exactly once."], sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--embedded", action="store_true", help="under `radkin up`, without servers")
    given = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="drill-"))
    print(f"The logs are kept in {folder / 'logs'}.", flush=True)
    result = drill(folder, given.embedded, given.faults, given.seed, partial(print, flush=True))
    shutil.rmtree(folder / "share")
    report(result)
    sys.exit(bool(result.problems))


if __name__ == "__main__":
    main()
