"""One site for all: each test counts what it adds."""

import json
import shutil
from itertools import count

import pytest

from schemas.api.search import SearchRequest
from schemas.records.identified import Identifier
from services.admin import erasure
from services.research import export
from stores.ledger.queue import jobs
from stores.ledger.queue.jobs import Kind
from tests.feed import ADMIN, dicom, ingest, row, search, status, studies_of, table
from tests.ingest.formats.manifest.sets import counts, line, nifti, phantom, png, reasons, take_in, write, zipped
from workers.inline import catch_up
from workers.runner import run_batch

_SEEDS = count(100)


def fresh():
    return png(next(_SEEDS))


@pytest.fixture(scope="module")
def shared(open_site):
    with open_site(settle_seconds=0, key_images=4) as site:
        yield site


@pytest.fixture
def added(shared):
    """Paired, images only, reports only and quarantined, since the test began."""
    before = counts(shared)
    return lambda: (counts(shared) - before).tolist()


def scan(site):
    with site.ledger.write() as db:
        jobs.cancel(db, Kind.SCAN, ["inbox"])
        jobs.enqueue(db, Kind.SCAN, ["inbox"])
    run_batch(site, Kind.SCAN)
    catch_up(site)


@pytest.mark.slow
def test_each_kind_of_image_is_paired_and_nothing_is_in_the_clear(shared, added, tmp_path, capsys):
    rows = [
        line(
            "Zorblat/1.png", "0", "K1", "A 1 cm nodule.", study_date="2024年3月1日", department="chest", modality="CR"
        ),
        line("Zorblat\\2.jpg", "", "K1", ""),
        line("v.nii.gz", "2", "K2", "Hepatic cyst."),
        line("series", "3", "K3", "Halmira Quorvex has a normal head."),
        line("", "4", "K4", "A report alone."),
    ]
    files = {"Zorblat/1.png": fresh(), "Zorblat/2.jpg": png(7, "JPEG"), "v.nii.gz": nifti(phantom())}
    files |= {f"series/IM{n}": dicom("OWN1", number=n, seed=n) for n in (1, 2)}
    loose = {"loose.png": fresh(), "loose.nii.gz": nifti(phantom(1))}
    assert take_in(shared, write(tmp_path, {"manifest.csv": rows, **files, **loose})) == 0
    assert added() == [3, 0, 1, 0]
    assert "2 skipped" in capsys.readouterr().out
    (pictures,), (volume,), (series,) = (studies_of(shared, f"K{n}") for n in (1, 2, 3))
    assert (len(pictures.images), pictures.department, pictures.report_text) == (2, "chest", "A 1 cm nodule.")
    assert (len(volume.images), volume.modality, len(series.images)) == (4, "CT", 2)
    assert "Quorvex" not in series.report_text
    assert search(shared, files=[nifti(phantom())])[0].study_id == volume.study_id
    kept = b"".join(path.read_bytes() for path in shared.settings.home.rglob("*") if path.is_file())
    assert not any(word in kept for word in (b"Zorblat", b"Quorvex", b"OWN1"))


def test_a_set_is_its_own_issuer_wherever_it_is_and_however_it_grows(shared, added, tmp_path):
    first, text = line("a.png", "7001", "I1"), "FINDINGS: Corrected."
    ingest(shared, row("I1", "7001"))
    take_in(shared, write(tmp_path / "one", {"m.csv": [first], "a.png": fresh()}) / "m.csv")
    assert (len({study.patient_id for study in studies_of(shared, "I1")}), status(shared).conflicts) == (2, 0)
    take_in(shared, write(tmp_path / "two", {"m.csv": [first], "a.png": fresh()}))
    assert len({study.patient_id for study in studies_of(shared, "I1")}) == 3
    moved = shutil.move(tmp_path / "one", tmp_path / "moved")
    take_in(shared, write(moved, {"m.csv": [line("b.png", "7001", "I2"), first], "b.png": fresh()}))
    take_in(shared, write(moved, {"m.csv": [line("a.png", "7001", "I1", text)]}) / "m.csv")
    take_in(
        shared,
        write(tmp_path, {"s.zip": zipped({"x/m.csv": [first], "x/a.png": (moved / "a.png").read_bytes()})}) / "s.zip",
    )
    assert added() == [3, 0, 1, 0]
    (later,) = studies_of(shared, "I2")
    assert [study.report_text for study in studies_of(shared, "I1") if study.patient_id == later.patient_id] == [text]


def test_a_bad_row_is_refused_alone_and_no_path_leads_outside(shared, added, tmp_path):
    folder, secret = (
        tmp_path / "set",
        write(tmp_path, {"secret.png": fresh(), "out/secret.png": fresh()}) / "secret.png",
    )
    paths = ["../secret.png", str(secret), "link.png", "linked/secret.png", "gone.png", "cut.png", "text.png", "a.png"]
    rows = [line(path, study=f"B{n}") for n, path in enumerate(paths)]
    write(folder, {"m.csv": rows, "a.png": fresh(), "cut.png": fresh()[:300], "text.png": b"words"})
    (folder / "link.png").symlink_to(secret)
    (folder / "linked").symlink_to(tmp_path / "out")
    before = reasons(shared)
    assert take_in(shared, folder / "m.csv") == 7
    told = sorted(set(reasons(shared)) - set(before))
    assert [reason[:5] for reason in told] == [f"Row {n}" for n in range(2, 9)]
    words = ["outside"] * 4 + ["missing", "damaged", "not a PNG"]
    assert all(word in reason for word, reason in zip(words, told, strict=True))
    inside = {"set/m.csv": [line("../secret.png", study="Z1"), line("/secret.png", study="Z2")], "secret.png": fresh()}
    assert take_in(shared, write(tmp_path, {"s.zip": zipped(inside)}) / "s.zip") == 2
    assert added() == [1, 0, 0, 9]


def test_a_watched_set_may_land_in_any_order(shared, added):
    folder = shared.settings.home / "inbox" / "set"
    rows = [line("a.png", study="W1"), line("images/b.dcm", study="W2")]
    document = json.dumps({"data": rows}).encode()
    steps = [
        ({"images/b.dcm": dicom("OWN2"), "set.json": document[:40]}, [0, 1, 0, 1]),
        ({"set.json": document}, [1, 0, 0, 1]),
        ({"a.png": (image := fresh())[:200]}, [1, 0, 0, 1]),
        ({"a.png": image}, [2, 0, 0, 0]),
        ({"p7/2024-03-01/report.txt": b"FINDINGS: Renal stone."}, [2, 0, 0, 1]),
        ({"p7/2024-03-01/image.png": fresh()}, [3, 0, 0, 0]),
    ]
    for files, expected in steps:
        write(folder, files)
        scan(shared)
        assert added() == expected
    with shared.ledger.write() as db:
        jobs.enqueue(db, Kind.SCAN, ["inbox"])
        jobs.hurry(db, Kind.SCAN, 2**40)
    assert (run_batch(shared, Kind.SCAN), run_batch(shared, Kind.PARSE)) == (1, 0)


def test_folders_name_the_patient_and_the_day(shared, added, tmp_path):
    files = {
        "Brixel_Vantor/2024-03-01/report.txt": b"FINDINGS: Vantor has a splenic haemangioma.",
        "Brixel_Vantor/2024-03-01/image.nii.gz": nifti(phantom(2)),
        "Brixel_Vantor/2024-03-01/image_seg.nii.gz": nifti(phantom(3)),
        "Brixel_Vantor/20240901/report.txt": b"FINDINGS: Stable splenic haemangioma.",
        "Brixel_Vantor/20240901/image.png": fresh(),
    }
    take_in(shared, write(tmp_path / "a", files), write(tmp_path, {"b.zip": zipped(files)}) / "b.zip")
    assert added() == [2, 0, 0, 0]
    patient_id = search(shared, "splenic haemangioma")[0].patient_id
    early, late = sorted(search(shared, "splenic", filters={"patient_id": patient_id}), key=lambda hit: hit.study_date)
    assert (late.study_date - early.study_date).days == 184
    assert "Vantor" not in early.findings


@pytest.mark.slow
def test_an_erased_patient_does_not_come_back_with_the_set(shared, added, tmp_path):
    files = {"m.csv": [line("a.png", "E9001", "E1"), line("gone.png", "E9001", "E2")], "a.png": fresh()}
    take_in(shared, write(tmp_path / "a", files))
    erased = erasure.erase(shared, ADMIN, Identifier("E9001"))
    assert (erased.studies, erased.quarantined) == (1, 1)
    take_in(shared, write(tmp_path / "b", {**files, "m.csv": [line("a.png", "E9001", "E1")]}))
    ingest(shared, original := dicom("E3", "MRN9003"))
    erasure.erase(shared, ADMIN, Identifier("MRN9003"))
    take_in(shared, write(tmp_path / "c", {"m.csv": [line("a.dcm", "5", "E4")], "a.dcm": original}))
    assert added() == [0, 0, 0, 0]


def test_a_hospitals_table_that_says_where_its_files_are_is_no_manifest(shared, added, tmp_path):
    files = {"export.csv": table(row("H1", "MRN7", image_path="IM1")), "IM1": dicom("H1", "MRN7")}
    take_in(shared, write(tmp_path, files))
    ingest(shared, dicom("H1", "MRN7", number=2, seed=2))
    assert (added(), len(studies_of(shared, "H1")[0].images)) == ([1, 0, 0, 0], 2)


def test_radkins_own_export_is_a_set(shared, added, tmp_path):
    text = "-Trace pericardial fluid.\nIMPRESSION: Small effusion."
    images = (dicom("X1", "MRN8", number=n, seed=n, BodyPartExamined="CHEST") for n in (1, 2))
    ingest(
        shared, *images, row("X1", "MRN8", department="heart", report_text=text), row("X2", "MRN9", department="heart")
    )
    (original,) = studies_of(shared, "X1")
    request = SearchRequest(filters={"departments": ["heart"]})
    (tmp_path / "export.zip").write_bytes(b"".join(export.of_search(shared, ADMIN, request, "zip").content))
    assert take_in(shared, tmp_path) == 0
    (copy,) = studies_of(shared, original.study_id)
    assert added() == [2, 0, 2, 0]
    assert (copy.report_text, copy.department, copy.modality, len(copy.images)) == (text, "heart", "CT", 2)
