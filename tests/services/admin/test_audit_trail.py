import threading
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, text

from schemas.api.access import AuditFilter
from schemas.errors import BadQuery, Forbidden
from services.admin import audit_trail
from services.audit.log import record_access
from stores.ledger.audit import chain
from stores.ledger.audit.tables import audit as table
from stores.ledger.audit.tables import audit_head
from tests.feed import ADMIN
from tests.search_api.callers import READER, client_of, entries

ONE, TWO, PATIENT = "S-" + "A" * 16, "S-" + "B" * 16, "P-" + "C" * 16


def fill(site):
    record_access(site, READER, "search", [ONE, TWO], {"text": "pleural effusion"})
    record_access(site, READER, "search", [TWO], {"like": ONE})
    record_access(site, ADMIN, "search", [], {"filters": {"patient_id": PATIENT}})
    record_access(site, READER, "read", [TWO])
    record_access(site, READER, "search", [TWO], {"text": "肺结节"})


def run(site, *statements):
    with site.ledger.write() as db:
        for statement in statements:
            db.execute(text(statement))


def test_entries_are_filtered_and_paged(any_site):
    fill(any_site)
    now = datetime.now(UTC) + timedelta(seconds=1)

    def ids(before=None, limit=100, **only):
        return [each.id for each in audit_trail.page(any_site, ADMIN, AuditFilter(**only), before, limit)]

    assert (ids(limit=2), ids(before=4, limit=2)) == ([5, 4], [3, 2])
    assert (ids(caller="tester"), ids(action="read"), ids(study_id=ONE), ids(study_id="%")) == ([3], [4], [2, 1], [])
    assert (ids(since=now), len(ids(until=now)), ids(refused=True)) == ([], 5, [])
    assert entries(any_site)[4].asked == {"text": "肺结节"}
    with pytest.raises(Forbidden):
        audit_trail.page(any_site, READER, AuditFilter())


@pytest.mark.parametrize("others", [0, 100])
def test_erasure_blanks_the_queries_that_concern_a_patient_and_the_chain_holds(any_site, others):
    fill(any_site)
    with any_site.ledger.write() as db:
        assert chain.forget(db, [ONE, *(f"S-{n}" for n in range(others))], [PATIENT]) == 3
    assert [(each.erased, bool(each.asked)) for each in entries(any_site)] == [
        *[(True, False)] * 3,
        (False, False),
        (False, True),
    ]
    verdict = audit_trail.verify(any_site, ADMIN)
    assert (verdict.fault, verdict.entries, verdict.erased) == (None, 5, 3)


CUT = "DELETE FROM audit WHERE id > 3"
TAMPERINGS = [
    *([f"UPDATE audit SET {column} = 'x' WHERE id = 2"] for column in (*chain.Event._fields, "link")),
    ["UPDATE audit SET at = at - 1 WHERE id = 5"],
    ["UPDATE audit SET sealed = (SELECT sealed FROM audit WHERE id = 1) WHERE id = 2"],
    ["DELETE FROM audit WHERE id = 1"],
    ["DELETE FROM audit WHERE id = 3"],
    [CUT],
    [CUT, "UPDATE audit_head SET entries = 3"],
    [CUT, "UPDATE audit_head SET entries = 3, hook = (SELECT link FROM audit WHERE id = 3)"],
    [CUT, "DELETE FROM audit_head"],
    ["DELETE FROM audit", "DELETE FROM audit_head"],
    ["DELETE FROM audit", "UPDATE audit_head SET entries = 0, hook = ''"],
]


@pytest.mark.parametrize("statements", TAMPERINGS, ids=" ".join)
def test_tampering_shows_and_later_entries_do_not_hide_it(site, statements):
    fill(site)
    run(site, *statements)
    assert audit_trail.verify(site, ADMIN).fault
    fill(site)
    assert audit_trail.verify(site, ADMIN).fault


def test_a_mistyped_checkpoint_is_no_alarm(site):
    with pytest.raises(BadQuery, match="as an earlier check showed it"):
        audit_trail.verify(site, ADMIN, f"Checkpoint: {audit_trail.verify(site, ADMIN).checkpoint}")


def test_only_a_checkpoint_shows_that_the_ledger_was_put_back(site):
    fill(site)
    early = audit_trail.verify(site, ADMIN).checkpoint
    with site.ledger.read() as db:
        head = db.execute(select(audit_head)).one()._asdict()
    fill(site)
    late = audit_trail.verify(site, ADMIN, early).checkpoint
    with site.ledger.write() as db:
        db.execute(table.delete().where(table.c.id > 5))
        db.execute(audit_head.update().values(head))
    fill(site)
    assert [bool(audit_trail.verify(site, ADMIN, each).fault) for each in (None, early, late)] == [False, False, True]


def test_writers_at_once_make_one_chain_that_verifies_meanwhile(any_site, monkeypatch):
    monkeypatch.setattr(audit_trail, "_PAGE", 7)
    writers = [threading.Thread(target=lambda: [fill(any_site) for _ in range(3)]) for _ in range(4)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        assert audit_trail.verify(any_site, ADMIN).fault is None
    assert audit_trail.verify(any_site, ADMIN).entries == 60


def test_nothing_is_answered_while_the_audit_cannot_be_written(site):
    client = client_of(site, ADMIN)
    run(site, "ALTER TABLE audit RENAME TO elsewhere")
    assert client.post("/v1/lookup", json={"accessions": ["ACC1"]}).status_code == 503
    assert client.post("/v1/search", json={"filters": {"patient_id": PATIENT}}).status_code == 503
    assert client_of(site).get("/v1/status").status_code == 401
