"""Which facts an archive records at all. A table of reports may come with no modality, sex, age or date."""

from collections.abc import Iterable

from sqlalchemy import Connection, func, select

from schemas.study_filter import StudyFilter, delimited
from stores.ledger.archive.studies import conditions
from stores.ledger.archive.tables import studies

_IS_RECORDED = {
    "modality": studies.c.modalities != delimited(),
    "sex": studies.c.sex.is_not(None),
    "age": studies.c.age.is_not(None),
    "period": studies.c.exam_month.is_not(None),
}


def facts(db: Connection, names: Iterable[str], study_filter: StudyFilter) -> set[str]:
    """Those of the names that any selected study has a value for."""
    selected = select(studies.c.id).where(*conditions(study_filter)).limit(1)
    return {name for name in names if db.scalar(selected.where(_IS_RECORDED[name]))}


def lacking(db: Connection, name: str, study_filter: StudyFilter) -> int:
    """How many selected studies have no value for it."""
    return db.execute(select(func.count()).where(*conditions(study_filter), ~_IS_RECORDED[name])).scalar_one()
