import random
from datetime import date, timedelta
from functools import cache
from itertools import combinations

import pytest

from encoders.language import load_language
from schemas.records.lesions import Point
from schemas.records.study import Report, Section
from services.lesions import growth
from services.lesions.linking import link

language = cache(load_language)


def points(text, day=0, study=None, modality="CT"):
    """`||` stands before the impression."""
    findings = text.partition("||")[0]
    sections = [Section("findings", 0, len(findings))]
    sections += [Section("impression", len(findings) + 2, len(text))] * ("||" in text)
    seen = language().read(Report(text.replace("||", "\n\n"), tuple(sections))).sightings
    when = None if day is None else date(2024, 1, 1) + timedelta(day)
    return [Point(study or f"S{day}", when, modality, each) for each in seen]


def course(*texts):
    """Each lesion's sizes or categories, and its doubt."""
    tracks = link(point for number, text in enumerate(texts) for point in points(text, 100 * number))
    said = [([p.sighting.size_mm or " ".join(p.sighting.categories) for p in each.points], each) for each in tracks]
    return [(*values, track.doubt) if track.doubt else tuple(values) for values, track in said if any(values)]


RUL, LLL = "A {} mm nodule in the right upper lobe. ".format, "A {} mm nodule in the left lower lobe. ".format


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([RUL(6) + "||Right upper lobe nodule, 6 mm.", "右肺上叶见结节，约9mm×7mm。||右肺结节，较前增大。"], [(6, 9)]),
        (["A 6 mm nodule in the right lung.", "右肺上叶尖段结节，直径0.9cm。", RUL(12)], [(6, 9, 12)]),
        ([RUL(24), "A 3.4 cm mass in the right upper lobe, consistent with cancer.||Lung cancer."], [(24, 34)]),
        (["A 12 x 9 mm nodule in the right upper lobe.||A 10 mm right lung nodule.", RUL(15)], [(12, 15)]),
        ([RUL(6) + LLL(4) + "||Lung nodules.", LLL(4) + RUL(9) + "||Bilateral nodules."], [(6, 9), (4, 4)]),
        ([RUL(6), LLL(9), "A 7 mm nodule in the right lower lobe."], [(6,), (9,), (7,)]),
        (["A 2 cm cyst in the left kidney.", "A 4 cm solid mass in the left kidney."], [(20,), (40,)]),
        (["A 2 cm cyst in the left kidney.", "A 4 cm cyst in the liver."], [(20,), (40,)]),
        (
            [
                "A 2.1 cm hypodense lesion in segment VII of the liver, consistent with a metastasis.",
                "肝S7段转移瘤，约15mm。",
            ],
            [(21, 15)],
        ),
        (["Abdominal aortic aneurysm measuring 4.2 cm.", "腹主动脉瘤，最大径约51mm。"], [(42, 51)]),
        (["右肺上叶磨玻璃影，约6mm。", "An 8 mm ground-glass nodule in the right upper lobe."], [(6, 8)]),
        (["A lesion in the left 5th rib, 9 mm.", "A lesion in the left 7th rib, 14 mm."], [(9,), (14,)]),
        (
            [
                "左乳10点钟方向见结节，约8mm。左乳2点钟方向见结节，约6mm。",
                "Left breast mass at 10 o'clock measuring 12 mm.",
            ],
            [(8, 12), (6,)],
        ),
        (["A left breast mass.||BI-RADS 3.", "左乳结节，BI-RADS 4a类。"], [("BI-RADS 3", "BI-RADS 4A")]),
        ([RUL(6) + "No other nodule.", "No nodule in the left lung. " + RUL(8)], [(6, 8)]),
        # Those that could be confused.
        ([RUL(6) + RUL(4), RUL(9)], [(6,), (4,), (9, "two_earlier")]),
        ([RUL(6), RUL(7), RUL(9) + RUL(4), RUL(9)], [(6, 7), (9, "two_here"), (4, "two_here"), (9, "two_earlier")]),
        ([RUL(6) + LLL(4), "A 7 mm lung nodule.", RUL(9)], [(6, 9), (4,), (7, "two_earlier")]),
        (["A 6 mm lung nodule.", RUL(7) + LLL(4), RUL(9)], [(6,), (7, 9, "two_here"), (4, "two_here")]),
        ([RUL(6), RUL(6) + "A new 4 mm nodule in the right upper lobe."], [(6, 6), (4, "new")]),
        ([RUL(6), "A new 9 mm nodule in the right upper lobe."], [(6,), (9, "new")]),
        ([RUL(6), "The right upper lobe nodule has resolved.", RUL(9)], [(6, ""), (9,)]),
        (
            ["Multiple lung nodules, the largest 8 mm.", "双肺多发结节，较大者约12mm。"],
            [(8, "several"), (12, "several")],
        ),
        (["双肺多发结节，较大者位于右肺上叶，直径约8mm。", RUL(12)], [(8, "several"), (12, "several")]),
        (
            [RUL(4), "Two nodules in the right upper lobe measuring 4 mm and 9 mm."],
            [(4,), (4, "several"), (9, "several")],
        ),
        ([RUL(8) + "Scattered tiny nodules in both lungs.", RUL(11)], [(8, 11)]),
        ([LLL(15), "Status post wedge resection of the left lower lobe.", LLL(4)], [(15,), (4, "operated")]),
        ([LLL(15), "左肺下叶楔形切除术后。" + LLL(4), "左肺下叶楔形切除术后。" + LLL(7)], [(15,), (4, 7, "operated")]),
        ([RUL(6), "Status post left lower lobectomy. " + RUL(9)], [(6, 9)]),
        (["A 6 mm nodule.", "A 9 mm nodule."], [(6, "no_site"), (9, "no_site")]),
    ],
)
def test_a_lesion_is_linked_by_concept_site_and_side_unless_it_could_be_another(texts, expected):
    assert course(*texts) == expected


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("An 8 mm nodule in the right upper lobe, previously 6 mm.", 8),
        ("The right upper lobe nodule measures 8 mm, previously 12 mm.", 8),
        ("The right upper lobe nodule measures 8 mm (previously 8 mm).", 8),
        ("The right upper lobe nodule has decreased from 12 mm to 8 mm.", 8),
        ("The right upper lobe nodule has grown to 8 mm from 6 mm.", 8),
        ("The right upper lobe nodule measures 8 mm compared with 12 mm on the prior study.", 8),
        ("The previously seen 12 mm nodule in the left lower lobe now measures 8 mm.", 8),
        ("右肺上叶结节由12mm缩小至8mm。", 8),
        ("右肺上叶结节，约8mm（前次12mm）。", 8),
        ("原右肺中叶12mm结节，现约8mm。", 8),
        ("Stable left lower lobe nodule (was 5 mm).", None),
        ("Right upper lobe nodule, 6 mm on the prior study, is not well seen.", None),
        ("The left adrenal nodule has increased by 3 mm.", None),
        ("A nodule in the right upper lobe 2 cm from the pleura.", None),
        ("A nodule under 4 mm in the lingula.", None),
        ("右肺上叶结节较前增大，前次直径约10mm。", None),
    ],
)
def test_only_a_size_that_this_study_measured_is_a_point(text, size):
    assert [point.sighting.size_mm for point in points(text)] == [size]


def test_a_category_keeps_its_own_sentence():
    text = RUL(9) + "||Lung nodule, Lung-RADS 4A."
    (seen,) = (each.sighting for each in points(text))
    assert (text[seen.start : seen.end], text[slice(*seen.graded_at)]) == (RUL(9).strip(), "Lung nodule, Lung-RADS 4A.")


def test_an_assessment_goes_only_to_a_lesion_of_its_organ():
    seen = [each.sighting for each in points("A 9 mm cyst in the liver.||Lung-RADS 1.")]
    assert [(each.size_mm, each.categories) for each in seen] == [(9, ()), (None, ("Lung-RADS 1",))]


@pytest.mark.parametrize(
    ("to_mm", "verdict", "doubling"),
    [
        (20, "grew", 100),
        (12, "grew", 380),
        (11.9, "within_error", None),
        (9, "within_error", None),
        (8, "shrank", None),
    ],
)
def test_growth_beyond_measurement_error_has_a_doubling_time(to_mm, verdict, doubling):
    change = growth.overall(points(RUL(10)) + points(RUL(to_mm), 300))
    assert (change.days, growth.verdict(change), growth.doubling_days(change)) == (300, verdict, doubling)


def test_neither_one_day_nor_an_undated_study_gives_growth():
    (track,) = link(points(RUL(6), 0, "A") + points(RUL(9), 0, "B", "DX") + points(RUL(20), None))
    assert [point.sighting.size_mm for point in track.points] == [6, 9, 20]
    assert growth.overall(track.points) is None
    for modality, from_mm in (("CT", 6), ("DX", 9), ("MR", 9)):
        assert growth.overall(track.points + points(RUL(12), 90, modality=modality)).from_mm == from_mm


def test_links_do_not_depend_on_order_and_never_join_lesions_that_differ():
    wordings = [RUL, LLL, "A {} mm lung nodule. ".format, "右肺结节，约{}mm。".format, "A {} mm liver cyst. ".format]
    wordings += ["A new {} mm nodule in the left lung. ".format, "Multiple lung nodules, the largest {} mm. ".format]
    for seed in range(60):
        chance = random.Random(seed)
        texts = ["".join(each(chance.randint(3, 20)) for each in chance.choices(wordings, k=2)) for _ in range(5)]
        given = [p for n, text in enumerate(texts) for p in points(text, chance.choice([None, 0, 1, 9, 90]), f"S{n}")]
        tracks = [track.points for track in link(given)]
        assert [track.points for track in link(chance.sample(given, len(given)))] == tracks
        assert sum(map(len, tracks)) == len(given)
        for one, other in (pair for track in tracks for pair in combinations(track, 2)):
            assert one.study_id != other.study_id
            assert one.sighting.could_be(other.sighting)
