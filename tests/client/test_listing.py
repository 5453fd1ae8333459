"""Paging through a list that changes between any two requests."""

import random
import warnings
from itertools import count

import pytest

from radkin_client import Listing, Notice, RadkinWarning, Unavailable
from radkin_client.listing import CHANGED, Page
from radkin_client.records import Record


class Shelf:
    """A sorted list of numbers, paged by offset. `change` runs before every request but the first."""

    def __init__(self, numbers, change=lambda numbers: None, counted=True, notices=()):
        self.numbers, self.change, self.counted, self.notices, self.asked = list(numbers), change, counted, notices, []

    def fetch(self, offset, limit):
        self.asked.append((offset, limit))
        if len(self.asked) > 1:
            self.change(self.numbers)
        items = {str(number): Record(number=number) for number in self.numbers[offset : offset + limit]}
        total = len(self.numbers)
        return Page(items, offset + limit < total, total if self.counted else None, self.notices)


def numbers_of(listing):
    return [item.number for item in listing]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [0, 1, 99, 100, 101, 199, 200, 450])
@pytest.mark.parametrize("most", [None, 1, 100, 101, 250])
def test_a_still_list_is_read_whole_in_order_and_once(size, most):
    shelf = Shelf(range(size))
    listing = Listing(Record, shelf.fetch, most)
    assert (listing.total, bool(listing), len(shelf.asked)) == (size, size > 0, 1)
    assert numbers_of(listing) == numbers_of(listing) == list(range(size))[:most]
    assert len(shelf.asked) <= len(listing) // 99 + 1
    assert all(offset + limit <= (most or 1000) for offset, limit in shelf.asked)


@pytest.mark.filterwarnings("ignore::radkin_client.RadkinWarning")
@pytest.mark.parametrize("seed", range(60))
def test_what_stays_is_never_lost_and_nothing_is_repeated(seed):
    rng, gone, rounds = random.Random(seed), set(), count()
    first = sorted(rng.random() for _ in range(rng.randrange(101, 700)))

    def change(numbers):
        if next(rounds) < 12:
            at, reach = rng.randrange(len(numbers) + 1), rng.choice([0.01, 1])
            run = slice(at, at + rng.choice([0, 1, 3, 250]))
            gone.update(numbers[run])
            del numbers[run]
            numbers[:] = sorted(numbers + [rng.random() * reach for _ in range(rng.choice([0, 1, 3, 250]))])

    listing = Listing(Record, Shelf(first, change, counted=seed % 2).fetch)
    found = numbers_of(listing)
    assert len(found) == len(set(found))
    assert [each for each in found if each in set(first) - gone] == [each for each in first if each not in gone]
    assert found == first or CHANGED in listing.notices or not seed % 2


@pytest.mark.parametrize("counted", [True, False])
def test_an_item_that_moves_behind_the_reader_is_not_lost_in_silence(counted):
    def move(numbers):
        numbers.insert(0, numbers.pop(numbers.index(150)))

    with pytest.warns(RadkinWarning, match="changed while it was read") as told:
        found = numbers_of(Listing(Record, Shelf(range(300), move, counted).fetch))
    assert (found, len(told)) == ([each for each in range(300) if each != 150], 1)


def test_a_list_that_never_advances_ends_in_an_error():
    page = Page({"a": Record(), "b": Record()}, more=True)
    with pytest.warns(RadkinWarning), pytest.raises(Unavailable, match="faster than it can be read"):
        list(Listing(Record, lambda offset, limit: page))


def test_after_a_failure_reading_goes_on_where_it_was():
    faults = [Unavailable("Busy."), KeyboardInterrupt()]

    def fail(_):
        if faults:
            raise faults.pop()

    listing = Listing(Record, Shelf(range(250), fail).fetch)
    for kind in (KeyboardInterrupt, Unavailable):
        with pytest.raises(kind):
            list(listing)
    assert numbers_of(listing) == list(range(250))


def test_only_the_pages_that_are_needed_are_read():
    shelf = Shelf(range(450))
    listing = Listing(Record, shelf.fetch)
    assert (next(listing).number, next(listing).number, listing[7].number) == (0, 1, 7)
    assert (numbers_of(listing[:3]), repr(listing), len(shelf.asked)) == ([0, 1, 2], "<Listing: 450>", 1)
    assert (listing[120].number, len(shelf.asked)) == (120, 2)
    assert (listing[-1].number, len(listing[200:])) == (449, 250)


def test_a_notice_is_given_once_for_each_list_at_the_users_own_line():
    shelf = Shelf(range(250), notices=[Notice(code="incomplete", text="Wait.")])
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("default")
        for _ in range(2):
            frame = Listing(Record, shelf.fetch).to_frame()
    assert [(each.message.code, each.filename) for each in told] == [("incomplete", __file__)] * 2
    assert frame.attrs["notices"] == ["Wait."]
