import random
from datetime import date, timedelta

import pytest

from encoders.language import load_language
from ingest.formats.text.sections import split_sections
from ingest.worklists import marks
from ingest.worklists.examinations import examination
from ingest.worklists.matching import Dated, first_to_meet
from ingest.worklists.recommendations import recommendations
from schemas.records.follow_up import Recommendation
from schemas.records.study import Facts, Study


@pytest.fixture(scope="module")
def read():
    language = load_language()

    def read(text):
        """As from a table that has no column for the modality or the body part."""
        study = Study("S", Facts("P", "chest", (), (), None, None, None), split_sections(text), ())
        findings = language.read_report(study.report).findings
        exam = examination(study, findings)
        return exam, recommendations(study.report, findings, exam)

    return read


CHEST_CT = "EXAM: CT chest\nIMPRESSION: "
NODULE = CHEST_CT + "Lung nodule. Follow-up CT in 6-12 months."
KNEE = "EXAM: XR left knee\nIMPRESSION: Effusion. MRI is recommended."


@pytest.mark.parametrize(
    ("asking", "later", "days", "is_met"),
    [
        (NODULE, "CT chest", 200, True),
        (NODULE, "CT chest", 900, True),
        (NODULE, "CT chest\nFINDINGS: Examination cancelled. The patient did not attend.", 200, False),
        (NODULE, "胸部CT\n影像所见：患者未到，检查已取消。", 200, False),
        (NODULE, "CT chest\nFINDINGS: The study was not performed with contrast.", 200, True),
        (NODULE, "Two views of the chest, compared with the CT of last year", 200, False),
        (NODULE, "CT chest", 30, False),
        (NODULE, "CT chest", -200, False),
        (NODULE, "MR knee", 200, False),
        (NODULE, "MR chest", 200, False),
        (NODULE, "CT head", 200, False),
        (NODULE, "Chest radiograph", 200, False),
        (NODULE, "PET/CT whole body", 200, True),
        (NODULE, "胸部CT平扫", 200, True),
        (CHEST_CT + "Recommend CT within 12 months.", "CT chest", 30, True),
        (CHEST_CT + "A mass in the liver, for which MRI is advised.", "MR abdomen", 9, True),
        (CHEST_CT + "A mass in the liver, for which MRI is advised.", "MR chest", 9, False),
        (CHEST_CT + "胰头占位，建议MRI检查。", "MR head", 9, False),
        (CHEST_CT + "肺结节，建议随访。", "胸片", 90, False),
        (CHEST_CT + "肺结节，建议随访。", "胸部CT", 90, True),
        (CHEST_CT + "肺结节，建议增强。", "胸部CT", 0, False),
        (CHEST_CT + "Recommend CT of the chest and abdomen.", "CT chest", 9, False),
        (CHEST_CT + "Recommend CT of the abdomen and pelvis.", "CT abdomen", 9, True),
        (CHEST_CT + "Recommend renal CT. Alternatively, MRI may be obtained.", "MR abdomen", 9, True),
        ("EXAM: Chest radiograph\nIMPRESSION: Opacity. CT is advised.", "CT chest", 0, True),
        ("EXAM: Chest radiograph\nIMPRESSION: Repeat radiograph in 6 weeks.", "CT chest", 50, True),
        (KNEE, "MR left knee", 9, True),
        (KNEE, "MR right knee", 9, False),
        (KNEE, "MR left hip", 9, False),
    ],
)
def test_which_later_study_meets_a_recommendation(read, asking, later, days, is_met):
    (exam, (wanted,)), day = read(asking), date(2024, 3, 1)
    other = Dated(day + timedelta(days), "later", read(f"EXAM: {later}\nIMPRESSION: Unchanged.")[0])
    assert bool(first_to_meet(wanted, Dated(day, "first", exam), [other])) == is_met


def test_a_report_without_a_title_is_placed_by_its_words(read):
    exam, _ = read("FINDINGS: 肝内见低回声结节。胆囊结石。右肾囊肿。右侧胸腔积液。")
    assert (exam.modalities, exam.body_parts) == (("US",), ("ABDOMEN",))
    assert read("Follow-up CT of the chest shows no change since the prior study.")[0].modalities == ("CT",)
    assert read("FINDINGS: Recommend CT of the chest.")[0].modalities == ()


def test_what_the_impression_repeats_is_one_recommendation(read):
    _, found = read("FINDINGS: Lung nodule, for which follow-up is advised.\nIMPRESSION: Chest CT in 3 months.")
    assert [(each.modalities, each.months, each.concept) for each in found] == [(("CT",), 3, "nodule")]
    _, found = read("IMPRESSION: 1. Lung nodule: CT in 3 months.\n2. Adrenal nodule: CT in 3 months.")
    assert [each.body_parts for each in found] == [("CHEST",), ("ABDOMEN",)]


def test_a_closure_finds_its_own_entry_among_alike_ones_and_never_a_neighbour():
    rng = random.Random(1)
    for _ in range(200):
        drawn = [Recommendation(0, 1, (rng.choice(["CT", "MR"]),), rng.choice([3, 6]), 0, False) for _ in range(4)]
        entries = dict(enumerate(marks.of_recommendations("x", drawn)))
        closed = rng.sample(list(entries), 2)
        assert marks.assign({n: entries[n] for n in closed}, entries) == {n: n for n in closed}
    first, second = (Recommendation(0, 1, ("CT",), months, 0, False) for months in (6, 24))
    closure = {"closure": marks.of_recommendations("x", [first, second])[0]}
    assert marks.assign(closure, {"second": marks.of_recommendations("x", [second])[0]}) == {}
