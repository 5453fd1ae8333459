"""A patient's lesions on a terminal."""

from collections.abc import Iterator

from radkin.output.hits import print_notices
from schemas.api.lesions import Lesion, PatientLesions, SizeChange

_VERDICTS = {"grew": "grew", "shrank": "shrank", "within_error": "within measurement error"}


def _change(change: SizeChange) -> str:
    parts = (
        f"{_VERDICTS[change.verdict]}, {change.mm:+g} mm ({change.percent:+.0f}%) in {change.days:,} days",
        change.doubling_days and f"volume doubling time {change.doubling_days:,} days",
        change.across_modalities and "measured by different modalities",
    )
    return ", ".join(part for part in parts if isinstance(part, str))


def _lines(lesion: Lesion) -> Iterator[str]:
    yield lesion.label_en + (f": {_change(lesion.change)}" if lesion.change else "")
    yield from [f"  {lesion.why}"] if lesion.why else []
    for point in lesion.points:
        size = "resolved" if point.resolved else f"{point.size_mm:g} mm" if point.size_mm else "no size"
        facts = (point.modality, size, *point.categories, _change(point.change) if point.change else "")
        yield f"  {point.exam_month or 'undated'}  {point.study_id}  {' · '.join(filter(None, facts))}"
        # A report's text must not be able to send the terminal commands.
        for sentence in filter(None, (point.sentence, point.category_sentence)):
            yield "           " + "".join(each if each.isprintable() else " " for each in sentence)


def print_lesions(answer: PatientLesions, as_json: bool) -> None:
    print_notices(answer.notices)
    text = "\n\n".join("\n".join(_lines(lesion)) for lesion in answer.lesions)
    print(answer.model_dump_json(indent=2) if as_json else text or "No report gives a lesion's size or category.")
