"""In the head, spine, limbs and breast, wordings of one finding meet and different kinds stay apart."""

from pathlib import Path

import pytest

from schemas.records.statements import met_by
from tests.encoders.language.archive import language, report

LINES = Path(__file__).with_name("head_and_limb_wordings.txt").read_text(encoding="utf-8").splitlines()
ROWS = [[column.strip() for column in line.split("|")] for line in LINES if line and not line.startswith("#")]


@pytest.mark.parametrize(("text", "counted", "apart"), ROWS, ids=range(len(ROWS)))
def test_a_report_is_counted_under_its_own_kinds_only(text, counted, apart):
    statements = language().read(report(text)).statements
    wanted, others = ([phrase for phrase in column.split("; ") if phrase] for column in (counted, apart))
    conditions = {phrase: language().read_phrase(phrase).affirmed for phrase in wanted + others}
    met = [phrase for phrase, condition in conditions.items() if met_by(condition, statements, {"present"})]
    assert met == wanted, text
