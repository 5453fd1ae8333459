import random
import string

import pytest

from schemas.departments import is_slip_for
from schemas.errors import BadQuery
from services.access.departments import require_known, unknown
from tests.feed import ADMIN
from tests.search_api.callers import NO_STUDY, READER, client_of, token_of


@pytest.mark.parametrize(
    ("typed", "known"),
    [("nuero", "neuro"), ("bdoy", "body"), ("neuro radiology", "neuroradiology"), ("ward 2 chets", "ward 2 chest")],
)
def test_a_slip_is_known_for_one(typed, known):
    assert is_slip_for(typed, known)


@pytest.mark.parametrize(
    "pair",
    [
        "ward1/ward2",
        "site a/site b",
        "micu/sicu",
        "nicu/icu",
        "胸内科/胸外科",
        "urology/neurology",
        "chest2/chest",
        "ct/mr",
    ],
)
def test_sister_departments_are_no_slips(pair):
    one, other = pair.split("/")
    assert not (is_slip_for(one, other) or is_slip_for(other, one))


def test_any_one_slip_in_a_word_is_found():
    rng = random.Random(5)
    for _ in range(300):
        word = "".join(rng.sample(string.ascii_lowercase[:-1], rng.randint(5, 12)))
        at = rng.randrange(len(word) - 1)
        head, (one, two), tail = word[:at], word[at : at + 2], word[at + 2 :]
        assert all(is_slip_for(head + slip + tail, word) for slip in (two + one, one, f"{one}z{two}", f"z{two}"))
        assert not is_slip_for(word, word)


def test_settings_and_valid_tokens_make_a_department_known(new_site):
    site = new_site(departments={"neuro": ["Brain Imaging"]})
    assert unknown(site, ADMIN, ["NEURO", "brain  imaging", "unassigned"]) == []
    found = unknown(site, ADMIN, ["Nuero", "chest"])
    assert [(each.name, each.meant) for each in found] == [("nuero", "neuro"), ("chest", None)]
    token_of(site, READER)
    require_known(site, ADMIN, ["chest"])
    for blank in ("", " ", "\u200b", "\u3000"):
        with pytest.raises(BadQuery, match="blank"):
            require_known(site, ADMIN, [blank], new=True)


def test_a_study_moves_to_an_unknown_department_only_if_that_is_confirmed(new_site):
    client = client_of(new_site(departments={"neuro": []}), ADMIN)

    def move(department, **more):
        return client.post("/v1/review/assign", json={"study_id": NO_STUDY, "department": department, **more})

    assert "Did you mean “neuro”?" in move("nuero").text
    assert [move("spine").status_code, move(" ", new_department=True).status_code] == [422, 422]
    assert [move("neuro").status_code, move("spine", new_department=True).status_code] == [404, 404]
