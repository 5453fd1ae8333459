from datetime import date

from ingest.worklists.feed_days import WHOLE_FEED
from schemas.periods import month_of
from services.worklists.overdue import Calendar, gaps

TODAY = 1000


def working_days(first, last):
    return {day: 20 for day in range(first, last) if day % 7 < 5}


def lateness(day, whole, **streams):
    """Of a follow-up in 180 days, with 30 of grace."""
    return Calendar({WHOLE_FEED: whole, **streams}, TODAY, 30).lateness(day, 180, 180, [WHOLE_FEED, *streams])


def test_weekends_holidays_and_a_thin_feed_are_no_gaps():
    assert list(gaps(working_days(1, 495) | working_days(504, TODAY), TODAY)) == []
    assert list(gaps({100: 500, 400: 1, 990: 2}, TODAY)) == []
    assert list(gaps({}, TODAY)) == []


def test_a_stray_study_does_not_end_a_gap():
    assert list(gaps(working_days(1, 495) | {600: 1} | working_days(700, TODAY), TODAY)) == [(495, 699)]
    assert list(gaps(working_days(1, 495) | {990: 1}, TODAY)) == [(495, TODAY)]


def test_only_follow_ups_that_were_expected_during_a_gap_are_spared():
    broken = working_days(1, 495) | working_days(560, TODAY)
    assert [lateness(day, broken) for day in (200, 300, 400, 420, 800)] == [
        "overdue",
        "unconfirmed",
        "unconfirmed",
        "overdue",
        "in time",
    ]


def test_one_modality_can_stop_while_the_others_go_on():
    whole = working_days(1, TODAY)
    assert lateness(600, whole, CT=whole) == "overdue"
    assert lateness(600, whole, CT=working_days(1, 700)) == "unconfirmed"


def test_a_study_dated_in_the_future_does_not_make_the_feed_current():
    assert lateness(100, {100: 1, 2000: 1}) == "unconfirmed"


def test_a_month_is_called_overdue_only_if_each_of_its_days_is():
    start = date(2024, 1, 1).toordinal()
    feed = working_days(start, start + 300) | working_days(start + 330, start + 700)
    calendar, settled = Calendar({WHOLE_FEED: feed}, start + 700, 30), set()
    for day in range(start, start + 700):
        if calendar.is_overdue_on_any_day(month := month_of(date.fromordinal(day)), 90, 180, (WHOLE_FEED,)):
            assert calendar.lateness(day, 90, 180, [WHOLE_FEED]) == "overdue"
            settled.add(month)
    assert 4 < len(settled) < 16
