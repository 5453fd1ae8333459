"""Re-embedding against the bare towers on the same studies, and its memory as it goes.

python -m benchmarks.reembedding HOME [--batches N]        HOME is an embedded home, not in use; it is copied
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Collection
from itertools import count
from pathlib import Path

import psutil

from ingest.dicom.stamp import load
from ingest.pixels.render import tower_picture
from ingest.site import Site
from radkin.session import operator
from schemas.model import ModelSpec
from schemas.settings import Settings
from search_api import models
from stores.ledger import studies, versions
from stores.ledger.jobs import Kind
from stores.ledger.tables.index import vectors
from workers.catchup import catch_up
from workers.stages import run_batch


def bare_seconds(site: Site, spec: ModelSpec, ids: Collection[str]) -> tuple[float, int]:
    """The towers alone, on passages and pictures that are in memory already; and how many pictures those were."""
    text, image = site.text_tower(spec.text), site.image_tower(spec.image)
    with site.ledger.read() as db:
        batch = [row.study for row in studies.get(db, ids).values() if row.content]
    passages = [passage for study in batch if study.report for passage in text.passages(study.report)]
    pictures = [tower_picture(load(site.objects.get(each.object_key))) for study in batch for each in study.images]
    began = time.perf_counter()
    text.encode(passages), image.encode(pictures)
    return time.perf_counter() - began, len(pictures)


def measure(site: Site, batches: int | None) -> None:
    # Bulk work would give way to any ingest that was left.
    catch_up(site)
    spec = site.live_version().spec
    with site.ledger.write() as db:
        # Or the kept vectors would spare the towers.
        db.execute(vectors.delete())
    number = models.reembed(site, operator(), spec, force=True).id
    run_batch(site, Kind.STEER)
    site.index.check(), site.language
    whole, bare, pictures, done, memory = 0.0, 0.0, 0, set[str](), []
    # The two take turns, so that a busy machine slows both alike.
    for _ in range(batches) if batches else count():
        began = time.perf_counter()
        if not run_batch(site, Kind.REEMBED):
            break
        whole += time.perf_counter() - began
        memory.append(psutil.Process().memory_info().rss / 2**20)
        with site.ledger.read() as db:
            fresh = {entry.study_id for entry in versions.entries_after(db, number, "", 10**9)} - done
        seconds, encoded = bare_seconds(site, spec, fresh)
        bare, pictures, done = bare + seconds, pictures + encoded, done | fresh
    print(f"{len(done)} studies with {pictures} key images: re-embedded in {whole:.1f} s, bare towers {bare:.1f} s")
    print(f"Re-embedding runs at {bare / whole:.0%} of the bare towers' rate.")
    quarters = (max(memory[: max(len(memory) * quarter // 4, 1)]) for quarter in range(1, 5))
    print("Most memory between batches, by each quarter's end:", ", ".join(f"{each:.0f} MB" for each in quarters))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--batches", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = shutil.copytree(arguments.home, Path(folder, "home"), ignore=shutil.ignore_patterns("m.sock*"))
        with Site(Settings(home=home)) as site:
            measure(site, arguments.batches)


if __name__ == "__main__":
    main()
