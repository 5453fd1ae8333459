import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.encoders.language.archive import found, read

CHEST_CT = (
    "胸廓对称，两肺纹理增多，右肺上叶见一磨玻璃结节，边缘可见分叶及短毛刺，邻近胸膜牵拉。"
    "气管及主支气管通畅，纵隔及两侧肺门未见明显肿大淋巴结。心脏不大，双侧胸腔未见积液、积气及胸膜增厚。"
)


def meaning(text):
    return [(f.concept, f.sites, f.side, f.assertion, f.descriptors) for f in read(text).findings]


@settings(derandomize=True, deadline=None)
@given(st.integers(18, 42), st.sampled_from(["\n", "\r\n"]))
def test_chinese_means_the_same_at_any_width(width, line_break):
    lines = [CHEST_CT[start : start + width] for start in range(0, len(CHEST_CT), width)]
    assert meaning(line_break.join(lines)) == meaning(CHEST_CT)


@pytest.mark.parametrize("second_line", ["右侧胸腔积液。", "2.胸腔积液。", "胸膜：胸腔积液。", "胸腔积液"])
def test_a_long_line_without_its_stop_does_not_deny_the_next(second_line):
    assert found("胸腔积液", f"两肺纹理清晰，走行自然，肺内未见明显实变及结节\n{second_line}") == [0]


def test_a_quoted_phrase_is_found_across_a_wrap():
    assert found('"胸膜牵拉"', "右肺上叶见一磨玻璃结节，边缘见毛刺，邻近胸膜\n牵拉。") == [0]
