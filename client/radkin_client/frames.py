"""Records as the rows of a DataFrame."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame

_NUMBERS = {"age": "Int64", "score": "float64", "months": "float64"}


def to_frame(
    records: Iterable[Mapping[str, Any]], columns: Iterable[str] = (), notices: Iterable[Mapping[str, Any]] = ()
) -> "DataFrame":
    """A row for each record. `columns` are those of a table without rows. The `notices` go into `attrs`."""
    import pandas as pd

    rows = [_row(record) for record in records]
    frame = pd.DataFrame(rows) if rows else pd.DataFrame(columns=list(columns))
    frame = frame.astype({name: kind for name, kind in _NUMBERS.items() if name in frame})
    if "study_date" in frame:
        frame["study_date"] = pd.to_datetime(frame["study_date"])
    frame.attrs["notices"] = [notice["text"] for notice in notices]
    return frame


def _row(record: Mapping[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {name: _plain(value) for name, value in record.items()}
    if isinstance(study := row.pop("study", None), Mapping):
        # A follow-up has a `modality` of its own, so its study's becomes `study_modality`.
        row |= {f"study_{name}" if name in row else name: value for name, value in study.items()}
    answers = row.pop("answers", ())
    has_several = len({answer["questionnaire"] for answer in answers}) > 1
    for answer in answers:
        name = (
            f"answer_{answer['questionnaire']}_{answer['question']}" if has_several else f"answer_{answer['question']}"
        )
        row[name] = answer["value"]
        row |= {f"{name}_{part}": answer[part] for part in ("status", "sentence", "model")}
    return row


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list) else value
