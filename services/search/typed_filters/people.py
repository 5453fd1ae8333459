"""Ages and sexes in a typed query."""

import re

from schemas.records.study import OLDEST
from services.search.typed_filters.numbers import NUMBER, number
from services.search.typed_filters.rules import Fields, Rule, words

_ADULT, _GREATEST_AGE = 18, 150
_PEOPLE = r"(?:wom[ae]n|m[ae]n|(?:fe)?males?|girls?|boys?|patients?|people|adults?|child(?:ren)?)"
_AFTER_PEOPLE = re.compile(rf"\b{_PEOPLE} $", re.IGNORECASE)
_SUI = r" ?周?岁(?:半|零?\d+个月)?"
# A saved search has "90+" for any age from 90.
_YEARS = rf"(?:(?:(?<=90)\+)?(?:[- ]?(?:years?|yrs?)(?:[- ]olds?| of age)?| ?y/?o|{_SUI}))"
_SAYS_AGE = re.compile(r"\bage|\bolds?\b|older|younger|y/?o\b|岁|年龄", re.IGNORECASE)
_UNIT = re.compile(
    r" ?(?:(?:[cm]m|ml|cc|kg|hu|x|degree|percent|hour|day|week|month)s?(?![a-z])|[%°×毫厘个天月]|周(?!围))",
    re.IGNORECASE,
)
_NOT_THE_PATIENTS = re.compile(r"(?:bone|skeletal|gestational) age|[骨胎]龄", re.IGNORECASE)
_AGED = r"(?:(?:aged?|ages) |年龄在? ?)?"
_LOW, _HIGH = rf"(?P<low>{NUMBER})", rf"(?P<high>{NUMBER})"


def _ages(pattern: str, above: int = 0, below: int = 0) -> Rule:
    """`above` and `below` are 1 where the number itself is left out."""

    def fields(match: re.Match[str], _: object) -> Fields | None:
        given = {end: number(digits) for end, digits in match.groupdict().items() if digits}
        before, after = match.string[: match.start()], match.string[match.end() :]
        stands_alone = not (before + after).strip() and min(given.values()) >= _ADULT and not match[0].isdecimal()
        is_age = _SAYS_AGE.search(match[0]) or stands_alone or (_AFTER_PEOPLE.search(before) and "exactly" not in given)
        low, high = (given.get(end, given.get("exactly")) for end in ("low", "high"))
        if not is_age or _UNIT.match(after) or max(given.values()) > _GREATEST_AGE or (high == 0 and below):
            return None
        if _NOT_THE_PATIENTS.search(match.string):
            return None
        # All who are 90 and over are one group, which a filter takes whole.
        low = None if low is None else min(low + above, OLDEST)
        high = None if high is None or high - below >= OLDEST else high - below
        return None if low is None and high is None else {"age_min": low, "age_max": high}

    return Rule("age", words(_AGED + pattern), fields)


def _plain(kind: str, pattern: str, **fields: object) -> Rule:
    return Rule(kind, words(pattern), lambda *_: dict(fields))


def _sex(nouns: str, adjective: str, han: str) -> str:
    """A lone character is a sex only where nothing but an age stands beside it. A fetus's sex is not the patient's."""
    alone = rf"(?:^|(?<=[岁\s])){han}(?=$|[\s\d])"
    chinese = rf"{han}性(?![化胎])(?:患者|病人)?|{han}(?:孩|患者|病人)|{alone}"
    return rf"(?:{nouns})(?!['’]| syndrome)|{adjective}(?! f[eo]+t| pattern)(?: patients?)?|{chinese}"


RULES = [
    _ages(rf"(?:between |from )?{_LOW}(?:岁)? ?(?:-|–|~|to|and|到|至) ?{_HIGH}{_YEARS}?(?:之间)?"),
    _ages(rf"{_LOW}{_YEARS}?(?: (?:and|or) (?:over|older|above)|\+{_YEARS}?|[及或]?以上)"),
    _ages(rf"{_HIGH}{_YEARS}?(?: (?:and|or) (?:under|younger|below)|[及或]?以[下内])"),
    _ages(rf"(?:at least |>= ?|≥ ?){_LOW}{_YEARS}?"),
    _ages(rf"(?:up to |<= ?|≤ ?|不超过){_HIGH}{_YEARS}?"),
    _ages(rf"(?:(?:over|above|older than) (?:(?:the )?age (?:of )?)?|> ?|大于|超过){_LOW}{_YEARS}?", above=1),
    _ages(rf"(?:(?:under|below|younger than) (?:(?:the )?age (?:of )?)?|< ?|小于|不满|未满){_HIGH}{_YEARS}?", below=1),
    # "A 2-year-old fracture" is no patient.
    _ages(rf"(?:an? )?(?P<exactly>{NUMBER})(?:{_YEARS}(?= {_PEOPLE}| with|$)|{_SUI}|(?= with|$))"),
    _plain("age", r"children|kids|pa?ediatric patients|(?:儿童|小儿)(?!型|麻痹)(?:患者)?", age_max=_ADULT - 1),
    _plain("age", r"adults|adult patients|成年?人(?!型)(?:患者)?", age_min=_ADULT),
    _plain("sex", _sex("wom[ae]n|girls?|females|妇女", "female", "女"), sex="F"),
    _plain("sex", _sex(r"(?!(?-i:MEN)\b)m[ae]n|boys?|males", "male", "男"), sex="M"),
]
