"""What the filled site of the browser tests holds: five of the demo's visits, and 23 reports of a pneumothorax."""

import io

from radkin.demo.feed import instances
from radkin.demo.visits import demo_visits
from tests.feed import ingest, row, table

VISITS = demo_visits()
FIRST_NODULE, GROWN_NODULE, EFFUSION, KIDNEY_STONE, BLEED = FILLED = [VISITS[number] for number in (0, 1, 6, 16, 20)]


def files_of(visit):
    buffers = [(instance, io.BytesIO()) for instance in instances(visit)]
    for instance, buffer in buffers:
        instance.save_as(buffer, enforce_file_format=True)
    return [buffer.getvalue() for _, buffer in buffers]


def fill(site):
    for visit in FILLED:
        ingest(site, *files_of(visit), visit.report.encode())
    ingest(site, table(*(row(f"ACC30{n:02}", f"MRN70{n:02}", f"Left pneumothorax of {n + 5} mm.") for n in range(23))))
