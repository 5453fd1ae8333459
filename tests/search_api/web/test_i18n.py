import pytest
from pydantic import ValidationError
from starlette.requests import Request

from schemas.api.search import Filters
from schemas.errors import RejectedInput
from schemas.messages import Message, located, plain_fault
from search_api.web.i18n import gettext, locale_of, ngettext, pgettext


@pytest.mark.parametrize(
    ("accepted", "cookie", "locale"),
    [
        ("zh-CN,zh;q=0.9,en;q=0.8", "", "zh"),
        ("en-GB,en;q=0.9,zh;q=0.8", "", "en"),
        ("de,en;q=0.2,zh-Hant-TW;q=0.7", "", "zh"),
        ("fr;q=x", "", "en"),
        ("zh", "radkin_language=en", "en"),
    ],
)
def test_the_switch_outranks_the_browser(accepted, cookie, locale):
    headers = [(b"accept-language", accepted.encode()), (b"cookie", cookie.encode())]
    assert locale_of(Request({"type": "http", "headers": headers})) == locale


def test_plurals_and_words_with_two_meanings():
    counted = [
        ngettext(locale, "{n:,} study", "{n:,} studies", n) for locale, n in (("en", 1), ("en", 2000), ("zh", 2000))
    ]
    assert counted == ["1 study", "2,000 studies", "2,000 项检查"]
    assert (gettext("zh", "Accepted"), pgettext("zh", "gold", "Accepted")) == ("已接收", "已采纳")


def test_a_message_within_a_message_is_translated_and_other_values_are_not():
    error = RejectedInput("The {what} is not a date: write it as YYYY-MM-DD.", what=Message("study date"))
    message = located(Message("Row {number}", number=2), error)
    assert gettext("en", message) == "Row 2: The study date is not a date: write it as YYYY-MM-DD."
    assert gettext("zh", message) == "第 2 行：检查日期不是日期，请写成 YYYY-MM-DD。"
    assert gettext("zh", "Without “{words}”", words="Search") == "去掉“Search”"
    assert gettext("zh", "Without “{words}”", words="{words.x}") == "去掉“{words.x}”"


def test_a_plain_sentence_is_its_own_id():
    assert gettext("zh", "The report's text is empty.") == "报告正文为空。"
    assert [gettext("zh", text) for text in ("Unheard of {0}.", "")] == ["Unheard of {0}.", ""]


@pytest.mark.parametrize(
    ("given", "english", "chinese"),
    [
        ({"age_min": 151}, "It must be at most 150.", "不能大于 150。"),
        ({"patient_id": ""}, "It must be filled in.", "必填。"),
        ({"date_to": "soon"}, "It must be a date, written as YYYY-MM-DD.", "须为日期，请写成 YYYY-MM-DD。"),
    ],
)
def test_a_validation_error_is_worded_and_translated_by_its_type(given, english, chinese):
    with pytest.raises(ValidationError) as raised:
        Filters(**given)
    message = plain_fault(raised.value.errors()[0])
    assert (gettext("en", message), gettext("zh", message)) == (english, chinese)
