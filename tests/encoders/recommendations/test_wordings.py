import random
from pathlib import Path

import pytest

from encoders.recommendations import read_recommendations
from encoders.recommendations.intervals import intervals
from ingest.formats.text.sections import split_sections

LINES = Path(__file__).with_name("wordings.txt").read_text("utf-8").splitlines()
CASES = [[half.strip() for half in line.split("=>")] for line in LINES if not line.startswith("#")]


def asked(text):
    return ", ".join(
        f"{'/'.join(r.modalities) or '-'} {format(r.interval.most, 'g') if r.interval else '-'}{' if' * r.conditional}"
        for r in (each.request for each in read_recommendations(split_sections(text), ()))
    )


def test_each_wording_asks_for_what_it_says():
    assert [(text, asked(text)) for text, expected in CASES if asked(text) != expected] == []


def test_capitals_and_a_wrapped_line_change_nothing():
    assert [text for text, expected in CASES if asked(text.upper()) != expected] == []
    assert asked("A nodule is seen, for which we recommend a follow-up\nCT in\n6 months.") == "CT 6"


def test_the_history_recommends_nothing():
    assert asked("HISTORY: CT recommended in 6 months.\nFINDINGS: Clear lungs.") == ""


@pytest.mark.parametrize(
    ("text", "least"), [("in 6-12 months", 6), ("within 12 months", 0), ("1年内", 0), ("1年后", 12)]
)
def test_an_interval_has_a_lower_end(text, least):
    assert [(each.least, each.most) for each in intervals(text)] == [(least, 12)]


def test_any_mixture_of_the_wordings_is_read_within_its_text():
    rng = random.Random(1)
    for _ in range(300):
        text = "".join(line[rng.randrange(len(line)) :][: rng.randrange(30)] for line, _ in rng.sample(CASES, 6))
        for each in read_recommendations(split_sections(text), ()):
            assert 0 <= each.sentence.start < each.sentence.end <= len(text)
            assert not each.request.interval or 0 <= each.request.interval.least <= each.request.interval.most
