from pathlib import Path

import pytest

from tests.encoders.language.archive import found, inner_product, search


def pairs(heading):
    text = Path(__file__).with_name("minimal_pairs.txt").read_text(encoding="utf-8")
    lines = text.split(f"\n[{heading}]\n")[1].split("\n[")[0].splitlines()
    return [tuple(line.replace("\\n", "\n").split(" | ")) for line in lines if line and not line.startswith("#")]


@pytest.mark.parametrize(("query", "match", "twin"), pairs("out"))
def test_the_twin_is_no_hit(query, match, twin):
    assert found(query, twin, match) == [1]


@pytest.mark.parametrize(("query", "match", "twin"), pairs("lower"))
def test_the_twin_scores_lower_even_with_the_closer_dense_vector(query, match, twin):
    first, *rest = search(query, twin, match, dense=[0.6, 0.5])
    assert first.study_id == "1"
    assert all(hit.score < first.score for hit in rest)


@pytest.mark.parametrize(("query", "match"), [pair[:2] for pair in pairs("out") + pairs("lower")])
def test_the_sparse_vector_fetches_the_match(query, match):
    assert inner_product(query, match) > 0
