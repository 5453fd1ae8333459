import csv
import re
from datetime import date

import numpy as np
import pydicom
import pytest

from radkin.demo import write_demo_feed
from radkin.demo.visits import demo_visits

TODAY = date(2028, 2, 29)


@pytest.fixture(scope="module")
def feed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo_feed(folder, TODAY)
    return folder


@pytest.fixture(scope="module")
def reports(feed):
    texts = {path.stem: path.read_text("utf-8") for path in feed.glob("reports/*.txt")}
    with (feed / "reports/ris_export.csv").open(encoding="utf-8", newline="") as file:
        return texts | {row["accession_number"]: row["report_text"] for row in csv.DictReader(file)}


def middle_slice(feed, visit):
    paths = sorted((feed / "dicom" / visit.accession).iterdir())
    dataset = pydicom.dcmread(paths[len(paths) // 2])
    return pydicom.pixels.apply_modality_lut(dataset.pixel_array, dataset)


def showing(name):
    visits = [visit for visit in demo_visits(TODAY) if visit.lesion.name == name and visit.exam.modality == "CT"]
    assert visits
    return visits


def test_every_study_has_images_and_one_report_under_the_same_keys(feed, reports):
    headers = [pydicom.dcmread(path, stop_before_pixels=True) for path in feed.glob("dicom/*/*")]
    assert {header.AccessionNumber for header in headers} == set(reports)
    assert len({header.StudyInstanceUID for header in headers}) == len(reports) == len(demo_visits(TODAY))
    assert len({header.SOPInstanceUID for header in headers}) == len(headers)
    assert all(header.PatientID in reports[header.AccessionNumber] for header in headers)
    assert {header.Modality for header in headers} == {"CT", "MR", "CR", "US"}
    assert len({header.InstitutionalDepartmentName for header in headers}) >= 3


@pytest.mark.slow
def test_a_second_feed_has_the_same_bytes(feed, tmp_path):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    write_demo_feed(tmp_path, TODAY)
    assert contents(tmp_path) == contents(feed)


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("haemorrhage", 62, 85),
        ("subdural", 62, 85),
        ("infarct", 14, 20),
        ("effusion", 0, 16),
        ("pneumonia", -600, -200),
    ],
)
def test_a_lesion_lies_on_the_side_that_its_report_names(feed, reports, name, low, high):
    for visit in showing(name):
        hounsfield = middle_slice(feed, visit)
        right, left = (half.sum() for half in np.hsplit((low < hounsfield) & (hounsfield < high), 2))
        assert (left > right) == bool(re.search("left|左", reports[visit.accession]))


def test_a_nodule_is_as_large_as_its_report_says(feed, reports):
    for visit in showing("nodule"):
        hounsfield, report = middle_slice(feed, visit), reports[visit.accession]
        outer_lung = (hounsfield if re.search("left|左", report) else hounsfield[:, ::-1])[150:188, 272:308]
        across = 2 * np.sqrt((outer_lung > -300).sum() / np.pi) * visit.exam.field_mm / len(hounsfield)
        assert across == pytest.approx(int(re.search(r"(\d+) ?mm", report)[1]), abs=2.5)
