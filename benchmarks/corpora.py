"""The public corpora under RADKIN_TEST_DATA, and how benchmarks load them into a site."""

import json
import os
import random
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from ingest.formats.text.sections import split_sections
from runtime.context import Context
from schemas.records.study import Report, Scrubbed
from services.admin.reidentification import lookup
from stores.ledger.database import chunks
from tests import feed

Record = dict[str, Any]

CORPORA = ("openi/reports.jsonl", "openi/reports_zh.jsonl", "zh_ultrasound/reports.jsonl", "medpix/cases.jsonl")


def data_file(name: str) -> Path:
    if "RADKIN_TEST_DATA" not in os.environ:
        sys.exit("Set RADKIN_TEST_DATA to the folder of public test data.")
    return Path(os.environ["RADKIN_TEST_DATA"], name)


def records(name: str) -> list[Record]:
    return [json.loads(line) for line in data_file(name).read_text("utf-8").splitlines()]


def report_of(record: Record) -> Report:
    parts = (f"{name.upper()}: {record[name]}" for name in ("history", "findings", "impression") if record.get(name))
    return split_sections(Scrubbed("\n".join(parts)))


def archive(size: int) -> list[Record]:
    """The real reports, then as many more as are needed, each of one report's findings and another's impression."""
    rng, corpora = random.Random(0), [records(name) for name in CORPORA]
    real = [record for corpus in corpora for record in corpus]
    drawn = (
        rng.sample(corpus, 2) for corpus in rng.choices(corpora, list(map(len, corpora)), k=max(size - len(real), 0))
    )
    return [
        *real[:size],
        *({**one, "impression": other["impression"] or other["findings"][:40]} for one, other in drawn),
    ]


def accession(number: int) -> str:
    return f"ACC{number:07}"


def as_table(corpus: Sequence[Record], first: int = 0) -> bytes:
    """One patient for each record, whose accession number is its place in the corpus, counted from `first`."""
    rows = []
    for number, record in enumerate(corpus, first):
        text = "\n".join(
            f"{name.upper()}: {record[name]}" for name in ("history", "findings", "impression") if record[name]
        )
        department = record.get("department", "chest")
        rows.append(
            feed.row(accession(number), f"MRN{number:07}", report_text=text or "No text.", department=department)
        )
    return feed.table(*rows)


def write_medpix_feed(folder: Path) -> Path:
    """The cases' images as DICOM files, and their reports as one table."""
    cases = records("medpix/cases.jsonl")
    folder.mkdir()
    (folder / "reports.csv").write_bytes(as_table(cases))
    for number, case in enumerate(cases):
        for place, image in enumerate(case["images"], 1):
            picture = Image.open(data_file(f"medpix/{image['file']}")).convert("L")
            pixels = {"Rows": picture.height, "Columns": picture.width, "PixelData": picture.tobytes()}
            keys = {"series": int(image["modality"] == "CT"), "number": place, "Modality": image["modality"]}
            (folder / f"{number}_{place}").write_bytes(
                feed.dicom(accession(number), f"MRN{number:07}", **keys, **pixels)
            )
    return folder


def load_reports(context: Context, corpus: Sequence[Record]) -> dict[str, str]:
    """Ingest the records' reports. Returns the record id of each study id."""
    feed.ingest(context, as_table(corpus))
    record_ids = {accession(number): record["id"] for number, record in enumerate(corpus)}
    found = (lookup(context, feed.ADMIN, chunk).studies for chunk in chunks(record_ids))
    return {study_id: record_ids[number] for studies in found for number, ids in studies.items() for study_id in ids}
