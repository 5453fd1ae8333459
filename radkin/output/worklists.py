"""The worklists on a terminal."""

from radkin.output.hits import print_notices
from schemas.api.notices import Answer
from schemas.api.search import Hit
from schemas.api.worklists import Flags, FollowUpSummary, QualitySummary, Worklist, WorklistEntry

_MORE = "There are more: use --offset."


def _print(answer: Answer, lines: list[str], as_json: bool) -> None:
    print_notices(answer.notices)
    # A report's text must not be able to send the terminal commands.
    plain = ("".join(each if each.isprintable() else " " for each in line) for line in lines)
    print(answer.model_dump_json(indent=2) if as_json else "\n".join(plain) or "Nothing is on this list.")


def _study(study: Hit) -> str:
    return f"{study.study_id} ({study.department}, {study.exam_month or 'undated'})"


def _entry(entry: WorklistEntry) -> list[str]:
    exam = " ".join(filter(None, ["/".join([entry.modality or "imaging", *entry.alternatives]), *entry.body_parts]))
    notes = [
        "conditional" if entry.conditional else f"due {entry.due_month or 'at an unknown time'}",
        "a gap in the feed may hide it" if entry.unconfirmed else "",
        f"by {entry.done_by}" if entry.done_by else "",
        f"{entry.closed.by}: {entry.closed.reason}" if entry.closed else "",
    ]
    sentences = " ".join(filter(None, (entry.finding_sentence, entry.sentence)))
    return [
        f"{entry.id}  {entry.status}  {exam}, {', '.join(filter(None, notes))}",
        f"    {_study(entry.study)}: {sentences}",
    ]


def print_worklist(worklist: Worklist, as_json: bool) -> None:
    _print(
        worklist, [*(line for entry in worklist.entries for line in _entry(entry)), *[_MORE] * worklist.more], as_json
    )


def print_follow_up_summary(summary: FollowUpSummary, as_json: bool) -> None:
    counts = summary.model_dump(exclude={"notices", "completion"})
    lines = [f"{name:<12}{n:>8,}" for name, n in counts.items()]
    lines += [
        f"{m.month}  {m.done / m.of:>4.0%} completed ({m.done:,} of {m.of:,})" for m in summary.completion if m.of
    ]
    _print(summary, lines, as_json)


def print_flags(found: Flags, as_json: bool) -> None:
    lines = []
    for flag in found.flags:
        dismissal = f"  dismissed by {flag.dismissed.by}: {flag.dismissed.reason}" if flag.dismissed else ""
        lines.append(f"{flag.id}  {flag.kind}  {_study(flag.study)}{dismissal}")
        lines += [f"    {sentence.text}" for sentence in flag.sentences]
    _print(found, lines + [_MORE] * found.more, as_json)


def print_quality_summary(summary: QualitySummary, as_json: bool) -> None:
    rows = [["", "reports", *summary.open]]
    rows += [[name, "", *(f"{n:,}" for n in getattr(summary, name).values())] for name in ("open", "dismissed")]
    rows += [[m.month, f"{m.reports:,}", *(f"{n / m.reports:.1%}" for n in m.flagged.values())] for m in summary.months]
    _print(summary, [f"{row[0]:<10}" + "".join(f"{cell:>10}" for cell in row[1:]) for row in rows], as_json)
