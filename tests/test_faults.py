"""The fault drill, with each kind of fault once. benchmarks.faults runs it at length."""

import shutil
import tempfile
from pathlib import Path

import pytest

from benchmarks.faults.deployments import postgres_programs
from benchmarks.faults.drill import drill

pytestmark = pytest.mark.long


@pytest.mark.parametrize("embedded", [True, False], ids=["embedded", "production"])
def test_every_acknowledged_study_ends_up_searchable_exactly_once(embedded):
    if not (embedded or (postgres_programs() and shutil.which("redis-server") and shutil.which("minio"))):
        pytest.skip("PostgreSQL, Redis and MinIO are not installed")
    # PostgreSQL's user cannot enter pytest's own folders.
    folder = Path(tempfile.mkdtemp(prefix="drill-"))
    result = drill(folder, embedded, count=None, seed=1, progress=print)
    assert result.problems == [], f"The logs are in {folder}."
    assert "kill all" in result.faults
    shutil.rmtree(folder)
