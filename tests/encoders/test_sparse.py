import pytest

from encoders.sparse import idf, query_vector, report_vector, term_id
from tests.encoders.language.archive import inner_product, language, read


def test_ids_never_change_and_fit_milvus():
    assert term_id("123456789") == 0xCBF43926 >> 1  # CRC-32's check value
    assert all(
        0 <= index < 2**31 and weight > 0 for index, weight in report_vector(read("左肺结节。No edema.")).items()
    )


def test_no_vector_is_empty():
    assert report_vector(read())
    assert report_vector(read("[NAME] ... [ID]"))
    assert query_vector(language().read_query("the"))


def test_placeholders_are_not_terms():
    assert report_vector(read("Effusion [NAME] [PHONE].")) == report_vector(read("Effusion."))


@pytest.mark.parametrize("word", ["pneumothorax", "peliosis"])
def test_a_denial_shares_nothing_with_the_affirmation(word):
    assert inner_product(word, f"No {word}.") == 0 < inner_product(word, f"There is {word}.")


@pytest.mark.parametrize(
    ("query", "match", "twin"),
    [
        ("右上肺结节增大", "Enlarging right upper lobe nodule.", "左上肺结节增大。"),
        ("右上肺结节增大", "Enlarging right upper lobe nodule.", "右上肺结节缩小。"),
        ("right upper lobe nodule", "右肺上叶结节。", "Right lower lobe nodule. Upper lobe scar."),
        ("left effusion", "左侧胸腔积液。", "Right effusion. Left rib fracture."),
        ("nodule over 8 mm", "A 3 cm nodule.", "A 4 mm nodule."),
        ("large effusion", "大量胸腔积液。", "少量胸腔积液。"),
    ],
)
def test_the_vector_alone_prefers_the_match(query, match, twin):
    assert inner_product(query, match) > inner_product(query, twin)


def test_idf_falls_with_frequency_and_stays_positive():
    assert idf(0, 100) > idf(1, 100) > idf(100, 100) > idf(101, 100) > 0
