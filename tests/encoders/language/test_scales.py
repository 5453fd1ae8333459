import pytest

from schemas.records.statements import met_by
from tests.encoders.language.archive import found, language, read, report


@pytest.mark.parametrize(
    ("written", "category"),
    [
        ("PI-RADS v2.1 category 4", "PI-RADS 4"),
        ("PIRADS 5/5", "PI-RADS 5"),
        ("PI-RADS score of 3", "PI-RADS 3"),
        ("BI-RADS® Category: 4c", "BI-RADS 4C"),
        ("BI-RADS Ⅲ类", "BI-RADS 3"),
        ("C-TIRADS 4A类", "TI-RADS 4A"),
        ("LI-RADS v2018 LR-M", "LI-RADS M"),
        ("O-RADS MRI 4", "O-RADS 4"),
        ("CAD-RADS 3", "CAD-RADS 3"),
        ("Bosniak category IIF", "Bosniak 2F"),
        ("Deauville评分4分", "Deauville 4"),
        ("Fazekas 2 of 3", "Fazekas 2"),
        ("Ⅱ度", "Grade 2"),
        ("grade I-II", "Grade 1/2"),
        ("pT3aN1M0", "T3A, N1, M0"),
    ],
)
def test_a_scale_is_read_in_its_real_spellings(written, category):
    (lesion,) = read(f"Lesion, {written}.").findings
    assert lesion.category == category


@pytest.mark.parametrize("text", ["T1/T2 hyperintense lesion", "长T1长T2信号灶", "Lesion on 3 views, 2 x 4 cm"])
def test_a_sequence_or_a_count_is_no_level_or_category(text):
    assert not any(finding.category or "spine" in finding.within for finding in read(text).findings)


def test_a_query_takes_a_range_of_categories():
    reports = [f"Prostate lesion, PI-RADS {score}." for score in (3, 4, 5)]
    assert sorted(found("PI-RADS 4 or more", *reports)) == [1, 2]
    assert language().read_query("PI-RADS 4 or more").understood[0].category == "PI-RADS 4/5"


def test_a_query_takes_bounds_of_uptake_and_stenosis():
    assert found("stenosis over 70%", "A 50-69% stenosis.", "An 80% stenosis.") == [1]
    assert found("nodule SUVmax ≥ 4", "Nodule, SUVmax 2.1.", "结节，SUVmax=6.3。") == [1]


def test_an_adjective_that_names_a_finding_describes_the_next():
    reports = ["Biliary obstruction by a stone.", "A ureteral stone.", "A ureteral stone causing obstruction."]
    assert found("obstructing ureteral stone", *reports) == [2, 1]


def test_nothing_is_over_the_highest_category():
    assert found("PI-RADS > 4", "A PI-RADS 4 lesion.", "A PI-RADS 5 lesion.") == [1]
    phrase = language().read_phrase("PI-RADS > 5").affirmed
    assert met_by(phrase, language().read(report("A PI-RADS 5 lesion.")).statements, ["present"]) is None
