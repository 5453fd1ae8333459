from search_api.web.charts import Column, Rate, chart, rate_chart


def test_values_are_stacked_under_a_round_top():
    drawn = chart([Column("a", (10, 20), "/a"), Column("b", (0, 0))])
    assert drawn.ticks == ["40", "20", "0"]
    assert [(bar.stack, bar.url) for bar in drawn.bars] == [([(75, 25), (25, 50)], "/a"), ([(100, 0), (100, 0)], "")]


def test_a_share_of_nothing_is_not_shown_as_zero():
    some, none = rate_chart([Rate("2024-01", 1, 8, "/a"), Rate("2024-02", 0, 0, "/b")]).bars
    assert (some.figures, some.url) == (["12.5% (1/8)"], "/a")
    assert (none.figures, none.url) == (["—"], "")


def test_the_axis_has_a_few_labels_however_many_bars():
    for count in range(1, 100):
        assert 1 <= sum(bar.is_labelled for bar in chart([Column("m", (1,))] * count).bars) <= 6
    assert chart([]).bars == []
