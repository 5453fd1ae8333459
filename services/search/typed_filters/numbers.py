"""Small whole numbers, in digits or in English or Chinese words."""

_ENGLISH = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_CHINESE = {digit: value for value, digit in enumerate("一二三四五六七八九", 1)} | {"两": 2}
_DIGIT = f"[{''.join(_CHINESE)}]"

NUMBER = rf"(?<![\d.十百])(?:\d{{1,3}}(?!\.?\d)|(?:{'|'.join(_ENGLISH)})\b|{_DIGIT}?十{_DIGIT}?|{_DIGIT})"


def number(words: str) -> int:
    """Of what NUMBER matched."""
    if words.isdecimal():
        return int(words)
    if words.isascii():
        return _ENGLISH.index(words.lower()) + 1
    tens, ten, units = words.rpartition("十")
    return (10 * _CHINESE.get(tens, 1) if ten else 0) + _CHINESE.get(units, 0)
