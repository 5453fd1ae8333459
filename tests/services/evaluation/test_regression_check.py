import numpy as np
import pytest

from encoders.metrics import DEPTH, Outcome
from services.evaluation.regression_check import compare


def regressed(live, candidate, sets=1):
    """Each has a row for each category, with the rank of every query's right answer, or 0 where it was missed."""
    results = [
        (str(category), *(Outcome((int(rank),) if rank else ()) for rank in ranks))
        for category, both in enumerate(zip(live, candidate, strict=True))
        for ranks in zip(*both, strict=True)
    ]
    return {row.category for row in compare("gold", results, sets) if row.regressed}


def refusals(shape, trials, candidate_finds):
    """Whether each of many candidates is refused, against a live model that finds 60% of the answers."""
    random = np.random.default_rng(0)

    def ranks(finds):
        return np.minimum(random.geometric(0.45, shape), DEPTH) * (random.random(shape) < finds)

    return [bool(regressed(ranks(0.6), ranks(candidate_finds))) for _ in range(trials)]


@pytest.mark.long
def test_an_equally_good_model_is_refused_at_most_one_time_in_twenty():
    """The true rate is about 4.4%, and it takes thousands of trials to tell that from 5%."""
    shapes = [(6, 20), (8, 5), (1, 40)]  # Categories x queries in each.
    assert np.mean([refusals(shape, 1000, candidate_finds=0.6) for shape in shapes]) <= 0.05


def test_a_model_that_finds_far_less_is_refused():
    assert np.mean(refusals((8, 5), 50, candidate_finds=0.2)) >= 0.9
    assert np.mean(refusals((6, 20), 50, candidate_finds=0.3)) >= 0.9


@pytest.mark.parametrize(("lost", "sets", "is_refused"), [(1, 1, False), (4, 1, True), (4, 2, False), (5, 2, True)])
def test_a_few_lost_queries_are_noticed_where_the_rest_are_unchanged(lost, sets, is_refused):
    assert bool(regressed([[1] * 40], [[0] * lost + [1] * (40 - lost)], sets)) == is_refused


def test_a_category_that_is_lost_is_not_hidden_by_gains_in_the_others():
    live, candidate = [[1] * 5] + [[1, 1, 1, 0, 0]] * 7, [[1, 0, 0, 0, 0]] + [[1] * 5] * 7
    assert regressed(live, candidate) == {"gold: 0"}
