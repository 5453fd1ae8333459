from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from encoders.language.cohort_phrase import MAX_PHRASE
from ingest.formats.text.sections import split_sections
from schemas.errors import BadQuery
from schemas.records.statements import AllOf, AnyOf, Without, met_by
from schemas.records.study import Facts
from tests.encoders.language.archive import language

_LINES = Path(__file__).with_name("cohort_pairs.txt").read_text(encoding="utf-8").splitlines()
PAIRS = [line.replace("\\n", "\n").split(" | ") for line in _LINES if line and not line.startswith("#")]


def statements(text, facts=None):
    return language().read(split_sections(text), facts).statements


def counts(phrase, text, assertion="present", facts=None):
    read = language().read_phrase(phrase)
    condition = read.denied if assertion == "absent" else read.affirmed
    return met_by(condition, statements(text, facts), [assertion]) is not None


@pytest.mark.parametrize(("phrase", "member", "twin"), PAIRS)
def test_a_phrase_counts_its_report_and_not_the_twin(phrase, member, twin):
    assert (counts(phrase, member), counts(phrase, twin)) == (True, False)


@pytest.mark.parametrize(
    ("phrase", "text", "denied"),
    [
        ("left pleural effusion", "No pleural effusion.", True),
        ("left pleural effusion", "No right pleural effusion.", False),
        ("cardiomegaly", "心影不大。", True),
        ("tumor", "No adenoma.", False),
        ("lung nodule", "No thyroid nodule.", False),
        ("right upper lobe nodule", "No lung nodule.", True),
        ("tear", "No full-thickness tear.", False),
        ("full-thickness tear", "No full-thickness tear.", True),
        ("full-thickness tear", "No tear.", True),
        ("fracture", "No displaced fracture.", False),
        ("effusion", "No large effusion.", False),
        ("consolidation", "No focal consolidation.", True),
        ("embolism", "Negative study for embolism.", True),
        ("effusion or pneumothorax", "No effusion.", False),
        ("effusion or pneumothorax", "No effusion or pneumothorax.", True),
        ("zorbitis", "No zorbitis.", True),
    ],
)
def test_a_denial_covers_only_what_it_says(phrase, text, denied):
    assert counts(phrase, text, "absent") == denied


@pytest.mark.parametrize(
    ("text", "grade"),
    [
        ("肺炎。", ("present", False)),
        ("考虑肺炎。", ("present", True)),
        ("考虑肺炎可能。", ("present", True)),
        ("右肺斑片影，符合肺炎。", ("present", True)),
        ("Opacity, likely pneumonia.", ("present", True)),
        ("Pneumonia is favored.", ("present", True)),
        ("This may be consistent with pneumonia.", ("uncertain", False)),
        ("考虑肺炎待排。", ("uncertain", False)),
        ("不除外肺炎。", ("uncertain", False)),
        ("No opacity to suggest pneumonia.", ("absent", False)),
    ],
)
def test_certainty_has_grades(text, grade):
    assert [(each.assertion, each.probable) for each in statements(text) if "c:pneumonia" in each.tags] == [grade]


def test_the_study_s_body_part_places_a_finding():
    def of(part):
        return Facts("P", "ortho", ("MR",), (part,), None, None, None)

    assert counts("knee effusion", "Small effusion.", facts=of("KNEE"))
    assert not counts("knee effusion", "Small effusion.", facts=of("HIP"))
    assert counts("lumbar disc bulge", "Mild disc bulge.", facts=of("LSPINE"))


def test_a_statement_has_its_sentence_and_its_finding():
    text = "The heart is normal. A 7 mm nodule lies in the left lung. It is solid."
    reading = language().read(split_sections(text))
    (met,) = met_by(language().read_phrase("solid nodule").affirmed, reading.statements, ["present"])
    assert text[met.start : met.end] == "A 7 mm nodule lies in the left lung."
    assert reading.extracted.findings[met.finding].size_mm == met.measures["size_mm"] == 7


def test_a_phrase_shows_all_that_it_asks():
    phrase = language().read_phrase("history of zorbic left lung nodule over 8 mm without calcification")
    finding = next(clause for clause in phrase.understood if clause.kind == "finding")
    assert (finding.concept, finding.side, finding.min_mm, finding.certainty) == ("nodule", "left", 8.01, "historical")
    words = [(clause.label_en, clause.wanted) for clause in phrase.understood if clause.kind == "words"]
    assert words == [("zorbic", True), ("calcification", False)]
    assert phrase.as_text == ("zorbic",)
    assert [clause.or_previous for clause in language().read_phrase("effusion or edema").understood] == [False, True]


def test_a_typing_error_is_counted_as_typed():
    assert language().read_phrase("efusion").as_text == ("efusion",)
    assert not counts("efusion", "Effusion.")


@pytest.mark.parametrize(
    "phrase",
    ["", "?", "ab*", "*itis", "肾积*", "x" * (MAX_PHRASE + 1), "cyst and mass and " * 7, "liver, " * 13 + "cyst"],
    ids=len,
)
def test_a_phrase_without_words_or_past_a_limit_is_refused(phrase):
    with pytest.raises(BadQuery):
        language().read_phrase(phrase)


def patterns(condition):
    if isinstance(condition, AllOf | AnyOf):
        return [pattern for part in condition.parts for pattern in patterns(part)]
    return patterns(condition.part) if isinstance(condition, Without) else [condition]


_PIECES = sorted({word for phrase, _, _ in PAIRS for word in phrase.split()} | {"no", "未见", "|", "(", "of", "、"})


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(_PIECES) | st.text(max_size=2), min_size=1, max_size=6).map(" ".join))
def test_any_phrase_is_refused_or_needs_something(text):
    try:
        phrase = language().read_phrase(text)
    except BadQuery:
        return
    for pattern in patterns(phrase.affirmed) + patterns(phrase.denied):
        assert pattern.needs
        assert all(group and "|" not in "".join(group) for group in pattern.needs)
    assert phrase.understood
    assert all("|" not in "".join(each.tags) for each in statements(text))


@pytest.mark.parametrize(
    ("typed", "first"), [("left hydroneph", "left hydronephrosis"), ("左侧胸腔积", "左侧胸腔积液")]
)
def test_a_suggestion_completes_what_was_typed(typed, first):
    assert first in [suggestion.text for suggestion in language().suggest(typed, 3)]


def test_each_alternative_and_exception_is_shown():
    def shown(phrase):
        return [(each.label_en, each.wanted, each.or_previous) for each in language().read_phrase(phrase).understood]

    assert shown("at least moderate ascites") == [("ascites (moderate)", True, False), ("ascites (severe)", True, True)]
    assert shown("cyst not in the liver") == [("cyst", True, False), ("liver", False, False)]
