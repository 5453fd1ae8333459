"""Search must stay as good as it is, on seeded samples of public data. `benchmarks.quality` measures the whole sets.

Each floor is just under the figure beside it. Raise it when search improves, and tune no rule to these samples.
"""

import random

import pytest

from benchmarks import quality
from benchmarks.corpora import records
from tests.encoders.language.archive import found, report

pytestmark = pytest.mark.usefixtures("public_data")

ENGLISH, CHINESE = ("openi/reports.jsonl", 300), ("openi/reports_zh.jsonl", 200)
# Ties are broken by study id, which depends on the site's secret.
SECRET = "search quality, with ties always broken alike"


def sample(name, size):
    return random.Random(0).sample(records(name), size)


def assert_ndcg_reaches(floors, rank, corpus):
    """`floors` is by the language of the queries."""
    bm25 = quality.bm25(quality.indexed_texts(corpus))
    for language, floor in floors.items():
        task = quality.coded_queries(language, language, corpus)
        assert quality.score(rank, task) >= floor > quality.score(bm25, task) + 0.25, language


@pytest.mark.long
@pytest.mark.parametrize(
    ("reports", "floors"),
    [
        pytest.param(ENGLISH, {"en": 0.90, "zh": 0.945}, id="English reports"),  # 0.918 and 0.962
        pytest.param(CHINESE, {"zh": 0.765}, id="Chinese reports"),  # 0.777
    ],
)
def test_ingested_reports_are_found_far_better_than_by_bm25(new_site, reports, floors):
    corpus = sample(*reports)
    assert_ndcg_reaches(floors, quality.radkin(new_site(secret=SECRET), corpus), corpus)


def test_ranking_by_findings_alone_is_far_better_than_bm25():
    corpus = sample(*ENGLISH)
    reports = [report(each["findings"], impression=each["impression"]) for each in corpus]

    def rank(query):
        return [corpus[position]["id"] for position in found(query, *reports)]

    assert_ndcg_reaches({"en": 0.90, "zh": 0.945}, rank, corpus)  # 0.916 and 0.959


def test_negation_is_recognised_in_the_negex_sentences():
    assert quality.negex_f1() >= 0.965  # 0.971
