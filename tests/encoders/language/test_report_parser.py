import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from schemas.records.findings import ExtractedFindings
from tests.encoders.language.archive import language, read


def one(text, concept, **sections):
    (finding,) = [finding for finding in read(text, **sections).findings if finding.concept == concept]
    return finding


def test_a_finding_has_its_span_and_every_attribute():
    text = "心影不大。右肺上叶见磨玻璃结节，大小约１２×８ｍｍ，边缘见毛刺，较前增大，Lung-RADS 4B。"
    nodule = one(text, "nodule")
    assert text[nodule.start :].startswith("右肺上叶")
    assert text[: nodule.end].endswith("4B")
    assert (nodule.sites, nodule.side, nodule.size_mm, nodule.trend) == (("upper lobe",), "right", 12, "larger")
    assert (nodule.assertion, nodule.category) == ("present", "Lung-RADS 4B")
    assert set(nodule.descriptors) == {"ground glass", "spiculation"}
    assert "lung" in nodule.within


@pytest.mark.parametrize(
    ("text", "assertion"),
    [
        ("No evidence of\npneumonia.", "absent"),
        ("NO EVIDENCE OF\r\nPNEUMONIA.", "absent"),
        ("THERE IS NO PNEUMOTHORAX, PLEURAL EFFUSION OR FOCAL LOBAR\nPNEUMONIA.", "absent"),
        ("Opacity without effusion, concerning for pneumonia.", "uncertain"),
        ("No effusion\nPneumonia", "present"),
        ("No effusion. Pneumonia?", "uncertain"),
        ("Atelectasis versus pneumonia.", "uncertain"),
        ("Pneumonia is not excluded.", "uncertain"),
        ("Possible effusion, pneumonia.", "present"),
        ("History of pneumonia.", "historical"),
        ("No history of pneumonia.", "absent"),
        ("No [NAME] pneumonia.", "absent"),
        ("肺炎不除外。", "uncertain"),
        ("肺炎可能。", "uncertain"),
        ("既往肺炎。", "historical"),
        ("未见积液，考虑肺炎。", "present"),
        ("没有积液，气胸或肺炎。", "absent"),
    ],
)
def test_assertion(text, assertion):
    assert one(text, "pneumonia").assertion == assertion


@pytest.mark.parametrize(
    "history", ["Rule out pneumonia.", "Pneumonia?", "Concern for pneumonia", "排除肺炎", "肺炎？"]
)
def test_a_question_in_the_history_is_no_finding(history):
    assert not read(history=history).findings


def test_a_statement_in_the_history_is_historical():
    assert one("", "lung cancer", history="Lung cancer.").assertion == "historical"


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("A 1.2 x 3.4 cm mass.", 34),
        ("A 12-mm mass.", 12),
        ("A mass of 8 mm by 1.1 cm.", 11),
        ("肿块大小约2.5*1.0厘米。", 25),
        ("A mass 3 cm above the carina.", None),
        ("A mass, 2 lesions in all.", None),
        ("The mass has decreased from 12 mm to 8 mm.", 8),
        ("The mass has increased by 3 mm.", None),
        ("A mass (was 5 mm).", None),
        ("The mass was 5 mm.", 5),
        ("A mass, 6 mm on the prior study.", None),
        ("A mass 2 cm from the pleura.", None),
        ("A mass at 2 o'clock, 9 mm.", 9),
    ],
)
def test_size(text, size):
    assert one(text, "mass").size_mm == size


def test_each_side_keeps_its_own_attributes():
    findings = read("Pleural effusion has increased on the left and decreased on the right.").findings
    assert [(finding.side, finding.trend) for finding in findings] == [("left", "larger"), ("right", "smaller")]


def test_a_site_and_a_finding_make_the_named_diagnosis():
    assert {"lung cancer", "tumor"} <= set(one("Adenocarcinoma in the left lower lobe.", "adenocarcinoma").broader)
    assert [finding.concept for finding in read("Enlarged mediastinal lymph nodes.").findings] == ["lymphadenopathy"]


def test_an_ambiguous_abbreviation_is_left_alone():
    assert not read("CA. PE. MS.").findings


class TestUltrasoundStyle:
    def test_a_part_belongs_to_the_organ_named_before(self):
        nodule = one("甲状腺大小正常。左叶下极见一结节。", "nodule")
        assert (set(nodule.sites), nodule.side) == ({"thyroid", "lobe", "lower pole"}, "left")

    def test_a_landmark_is_no_site_and_its_distance_no_size(self):
        nodule = one("右侧乳腺距乳头3cm处见一结节，大小约7mm。", "nodule")
        assert (nodule.sites, nodule.size_mm) == (("breast",), 7)

    def test_a_summary_describes_the_nodules_before_it(self):
        findings = read("左乳见一结节，右乳见一结节，上述结节边界清晰。").findings
        assert [(f.side, f.descriptors) for f in findings] == [
            ("left", ("well defined",)),
            ("right", ("well defined",)),
        ]

    def test_the_largest_of_each_side_is_a_finding(self):
        findings = read("甲状腺双叶见多个低回声结节，左叶大者约5mm；右叶大者约12mm。").findings
        assert [(f.side, f.size_mm) for f in findings] == [("bilateral", None), ("left", 5), ("right", 12)]
        assert all("hypoechoic" in finding.descriptors for finding in findings)

    def test_the_rest_of_the_parenchyma_is_the_subjects(self):
        finding = one("肝脏形态正常，局部胆管无扩张；余实质回声细密增强。", "increased echogenicity")
        assert "liver" in finding.sites

    def test_an_echo_alone_is_a_lesion(self):
        assert "acoustic shadow" in one("胆囊壁不厚，腔内可见一强回声，后伴声影。", "lesion").descriptors

    def test_a_denial_about_a_duct_does_not_move_the_next_finding_there(self):
        assert one("左侧乳腺结构紊乱，乳导管不扩张，可见一结节。", "nodule").sites == ("breast",)

    def test_a_nodule_named_again_is_not_another(self):
        assert one("右腋下见一低回声结节，CDFI示结节周边未记录到血流信号。", "nodule").side == "right"

    def test_the_scanned_region_is_the_site(self):
        assert one("双侧锁骨上区扫查，可探及多个结节。", "nodule").sites == ("supraclavicular fossa",)

    def test_normal_flow_is_not_absent_flow(self):
        assert [f.concept for f in read("甲状腺内血流信号分布正常。").findings] == ["normal"]


def test_a_finding_at_the_end_of_a_very_long_sentence_is_read():
    text = "The lungs are clear, no change, " * 1500 + "but there is a new left pneumothorax."
    finding = one(text, "pneumothorax")
    assert text[finding.start : finding.end] == "new left pneumothorax"


_WORDS = [word for entry in language().lexicon.entries.values() if not entry.parents for word in entry.terms[::4]]
_TEXTS = st.lists(st.sampled_from([*_WORDS, "5 mm", "BI-RADS 3", ".", "\n", '"', "İ", "[ID]"]) | st.text(max_size=3))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(_TEXTS, st.sampled_from([" ", "", ", "]))
def test_any_text_gives_spans_within_it_and_survives_storage(words, gap):
    text = gap.join(words)
    extracted = read(text)
    assert all(0 <= finding.start < finding.end <= len(text) for finding in extracted.findings)
    assert list(extracted.scopes) == sorted(extracted.scopes)
    stored = TypeAdapter(ExtractedFindings)
    assert stored.validate_json(stored.dump_json(extracted, exclude_defaults=True)) == extracted


def test_a_part_can_stand_beside_any_word():
    for text in ("basal xyzzy", "apical 5 mm", "base of", "neck of the of", "of head", "颈部"):
        assert all(finding.assertion == "present" for finding in read(f"Mass, {text}").findings)


def test_real_ultrasound_reports_agree_with_their_stock_phrases(public_data):
    lines = (public_data / "zh_ultrasound" / "reports.jsonl").read_text(encoding="utf-8").splitlines()
    texts = [json.loads(line)["findings"] for line in lines[::10]]
    with_nodule = [text for text in texts if "可见一低回声结节" in text]
    assert len(with_nodule) > 20
    for text in with_nodule:
        nodules = [finding for finding in read(text).findings if finding.concept == "nodule"]
        assert any(finding.assertion == "present" and "hypoechoic" in finding.descriptors for finding in nodules)
