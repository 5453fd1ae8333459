import pytest

from ingest.formats.text.sections import split_sections
from services.research.teaching import history_of


@pytest.mark.parametrize(
    ("report", "shown"),
    [
        ("HISTORY: Fall. Chest pain.\nFINDINGS: Pneumothorax.", "Fall. Chest pain."),
        ("HISTORY: Fall.\nIMPRESSION: Pneumothorax.", "Fall."),
        ("HISTORY: 45 y.o. man, fall. There is a pneumothorax.\nIMPRESSION: As above.", "45 y.o. man, fall. …"),
        ("HISTORY: fall\nRight pneumothorax", "fall …"),
        ("病史：外伤。右侧气胸。\n诊断意见：右侧气胸。", "外伤。 …"),
        ("Right pneumothorax.", ""),
    ],
)
def test_a_history_never_runs_on_into_the_findings(report, shown):
    assert history_of(split_sections(report)) == shown
