"""An important finding that the impression leaves out, and a critical one of which nobody was told."""

import re
from collections.abc import Iterator, Sequence

from encoders.report_checks.text import MOST_COMPARED, ReportText, are_alike, share_a_place
from schemas.records.findings import NORMAL, Finding
from schemas.records.report_flags import Quote, ReportFlag
from schemas.records.statements import Phrase, Reading, met_by

_HARMLESS = re.compile(r"\b(?:heal(?:ed|ing)|calcified|granulom\w+|benign|protocol|limited)\b|陈旧|愈合|良性|钙化结节")
_KNOWN = re.compile(
    r"\b(?:old|(?<!on )chronic|remote|known|again|redemonstrat\w+|unchanged|stable)\b|慢性|已知|同前|相仿"
)
_REFERS_UP = re.compile(
    r"\b(?:as (?:described |detailed |discussed )?above|see (?:above|findings|body))|[见如同]上|上述|详见"
)
_TOLD = re.compile(
    r"\b(?:(?:discussed|reviewed|shared)\b[^.]{0,60}\bwith|"
    r"communicat(?:ed|ion)\b[^.]{0,60}\b(?:to|by|at|dr|findings?|results?)|"
    r"(?:findings?|results?) (?:\w+ ){0,3}(?:communicated|discussed)|(?:called|relayed|conveyed|reported|given|faxed)"
    r"(?: \w+){0,3} to (?:and )?(?:the )?(?:dr|\[name|"
    r"\w* ?(?:physician|clinician|team|nurse|doctor|provider|resident|e[dr]\b))|"
    r"(?:tele)?phon(?:ed?|ically)|notif(?:ied|ication)|informed(?! consent)|paged|alerted|contacted|spoke|made aware|"
    r"is aware|read.?back|acknowledged|verbal(?:ly)?)|"
    "电话|通知|告知|沟通|汇报|上报|[已并]报|联系(?:临床|.{0,4}医)|接[收报]人"
)
_NOT_TOLD = re.compile(
    r"\b(?:not|unable|failed|unsuccessful|attempt\w*|should|will|please|to be)\b|[未请待应]|无法|无人|建议"
)
_CLAUSE_END = re.compile(r"[\n。,;]|(?<!\bdr)\. ")


def _met(text: ReportText, reading: Reading, phrases: Sequence[Phrase]) -> Iterator[Finding]:
    """The findings that the phrases name, unless they are old, known or better."""
    stated = [each for each in reading.statements if each.section in ("findings", "impression")]
    met = (each for phrase in phrases for each in met_by(phrase.affirmed, stated, ["present"]) or ())
    for each in sorted(met, key=lambda each: (each.finding is None, each.start)):
        is_words = each.finding is None
        finding = (
            Finding("", each.start, each.end, each.section)
            if is_words
            else reading.extracted.findings[each.finding or 0]
        )
        # Only its own clause counts: "stable cardiomegaly, small pneumothorax".
        clause = text.clause(finding)
        is_news = finding.trend in ("new", "larger") or not (finding.trend or _KNOWN.search(clause))
        if is_news and not _HARMLESS.search(clause):
            yield finding


def _flag(text: ReportText, finding: Finding, impression: Quote | None = None) -> ReportFlag:
    return ReportFlag(
        "omission" if impression else "critical", finding.concept, text.quote(finding.start, finding.end), impression
    )


def _distinct(findings: Sequence[Finding]) -> list[Finding]:
    kept: list[Finding] = []
    for each in findings[:MOST_COMPARED]:
        if not any(are_alike(each, one) or one.start <= each.start < one.end for one in kept):
            kept.append(each)
    return kept


def omissions(text: ReportText, reading: Reading, phrases: Sequence[Phrase]) -> list[ReportFlag]:
    """A diagnosis in the same organ, or in none, sums a finding up, as a carcinoma does a mass."""
    impression = text.of_section("impression")
    if not impression or any(_REFERS_UP.search(sentence.text) for sentence in impression):
        return []
    summary = [each for each in reading.extracted.findings if each.section == "impression" and each.concept != NORMAL]
    diagnoses = [each for each in summary if each.assertion != "absent"][:MOST_COMPARED]
    words = " ".join(sentence.text for sentence in impression)

    def is_summed_up(finding: Finding) -> bool:
        at_its_place = (share_a_place(finding, each) or not (each.sites and finding.sites) for each in diagnoses)
        is_named = text.folded[finding.start : finding.end] in words
        return is_named or any(are_alike(finding, each) for each in diagnoses) or any(at_its_place)

    described = _distinct(
        [each for each in _met(text, reading, phrases) if each.section == "findings" and each.concept]
    )
    whole = Quote(impression[0].start, impression[-1].end)
    return [_flag(text, each, whole) for each in described if not is_summed_up(each)]


def uncommunicated(text: ReportText, reading: Reading, phrases: Sequence[Phrase]) -> list[ReportFlag]:
    critical = sorted(_met(text, reading, phrases), key=lambda each: each.section != "impression")
    # The whole text, since a line such as "Communicated to: ..." may stand outside every section.
    clauses = _CLAUSE_END.split(text.folded)
    if not critical or any(
        (told := _TOLD.search(each)) and not _NOT_TOLD.search(each, 0, told.start()) for each in clauses
    ):
        return []
    return [_flag(text, each) for each in _distinct(critical)]
