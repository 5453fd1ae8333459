"""Erasures, opt-outs and revocations outlive a restore. These need the ledger alone, so nothing is encoded."""

import shutil

import pytest

from schemas.api.access import Caller, Role
from schemas.errors import RejectedInput
from schemas.records.identified import Identifier
from schemas.settings import Settings
from services.access import tokens
from services.admin import audit_trail
from services.admin.erasure import erase
from services.backup import journal
from services.backup.create import back_up
from services.backup.restore import restore
from stores.crypto.keyring import site_secret
from stores.ledger.intake import items
from tests.feed import ADMIN, dicom, merge, row
from tests.ingest.retention.test_erasure import quarantine
from tests.services.backup.test_recovery import quiet
from tests.test_hard_feeds import shown, standing
from tests.test_report_versions import BEA, hl7, order
from workers import nightly

CYST, MASS = (0, "Cyst."), (0, "Mass.")


@pytest.fixture
def backed_up(new_site, tmp_path):
    site = new_site()
    standing(site, row("ACC1001", "12345", "Cyst."), row("ACC2002", "MRN6002", "Mass.", patient_name="Brixel^Vantor"))
    return site, tmp_path / "backups" / "monday"


@pytest.fixture
def restored(new_site, tmp_path_factory):
    """Into a new home, with nothing of the old one but its secret."""

    def restored(site, folder, journals=(), **settings):
        settings |= {"home": tmp_path_factory.mktemp("restored"), "secret": site_secret(site.settings)}
        restore(Settings(**settings), folder, quiet, journals)
        return new_site(**settings)

    return restored


def with_opt_outs(new_site, site, *listed):
    site = new_site(home=site.settings.home, secret=site.settings.secret, exclude={"patients": listed})
    assert journal.publish(site, lift=True) == []
    return site


def test_erasures_and_revocations_outlive_the_loss_of_the_site(backed_up, restored):
    site, folder = backed_up
    quarantine(site, {"theirs": b"Quorvex^Halmira"})
    revoked, kept = (tokens.create(site, ADMIN, Caller(name, Role.ADMIN)) for name in ("gone", "stays"))
    back_up(site, folder, quiet)
    standing(site, merge("12345", into="MRN7777"), row("ACC8008", "MRN8888"))
    for typed in ("MRN7777", "MRN8888", "MRN9999"):
        erase(site, ADMIN, Identifier(typed))
    tokens.revoke(site, ADMIN, "gone")

    again = restored(site, folder)
    with again.ledger.read() as db:
        assert (items.all_refused(db), again.objects.starting("spool/")) == ([], [])
    assert [tokens.find(again, token).state for token in (revoked, kept)] == ["revoked", "active"]
    namesakes = (tokens.create(again, ADMIN, Caller(name, Role.ADMIN)) for name in ("gone", "stays"))
    assert [tokens.find(again, token).account for token in namesakes] == ["gone#2", "stays"]
    later = (row(f"A{one}", one) for one in ("12345", "0012345", "MRN7777", "MRN8888", "MRN9999"))
    assert shown(again, *later, row("ACC8008", "")) == [MASS]
    assert audit_trail.verify(again, ADMIN).fault is None
    (written,) = folder.glob("journal-*")
    assert not [word for word in (b"12345", b"MRN", b"Quorvex") if word in written.read_bytes()]


def test_a_study_that_moved_to_a_patient_after_the_backup_stays_erased_with_them(new_site, restored, tmp_path):
    site = new_site(quiet_seconds=0)
    staying = hl7(order("Stays.", accession="ACC2002"), account="K2")
    standing(site, dicom(), hl7(order("Moves."), account="K1"), staying)
    back_up(site, folder := tmp_path / "backup", quiet)
    standing(site, hl7("MRG|MRN5001||K1", kind="ADT^A44", patient=BEA))
    erase(site, ADMIN, Identifier("MRN6002"))
    again = restored(site, folder)
    assert (shown(again), again.objects.starting("images/")) == ([(0, "Stays.")], [])


def test_an_opt_out_outlives_a_restore_with_older_settings_until_it_is_lifted(backed_up, restored, new_site):
    site, folder = backed_up
    back_up(site, folder, quiet)
    with_opt_outs(new_site, site, "0012345", "MRN6002")
    with_opt_outs(new_site, site, "0012345")

    again = restored(site, folder)
    assert shown(again) == [MASS]
    again = with_opt_outs(new_site, again)
    assert shown(again, row("ACC3", "0012345", "Cyst.")) == [MASS]
    again = with_opt_outs(new_site, with_opt_outs(new_site, again, "0012345"))
    assert shown(again, row("ACC4", "0012345", "Cyst.")) == [CYST, MASS]


def test_a_backup_that_is_run_without_the_settings_lifts_nothing(backed_up, restored, new_site):
    site, folder = backed_up
    with_opt_outs(new_site, site, "12345")
    back_up(site, folder, quiet)
    assert shown(restored(site, folder)) == [MASS]


def test_a_backup_out_of_reach_is_named_and_takes_the_journal_from_elsewhere(backed_up, restored, tmp_path):
    site, folder = backed_up
    back_up(site, folder, quiet)
    shutil.move(folder, tape := tmp_path / "vault" / "tape")
    erase(site, ADMIN, Identifier("12345"))
    assert journal.publish(site) == [folder]
    assert shown(restored(site, tape)) == [CYST, MASS]
    assert shown(restored(site, tape, [site.settings.home])) == [MASS]
    back_up(site, folder.with_name("tuesday"), quiet)
    assert shown(restored(site, shutil.copytree(tape, folder.with_name("fetched")))) == [MASS]

    journal.forget_backups(site, ADMIN, [folder])
    journal.add_backups(site, ADMIN, [tape])
    assert journal.publish(site) == []
    shutil.rmtree(folder.parent)
    assert shown(restored(site, tape)) == [MASS]


def test_a_restored_site_keeps_the_other_backups_up_to_date(backed_up, restored, tmp_path):
    site, folder = backed_up
    back_up(site, folder, quiet)
    back_up(site, newer := tmp_path / "elsewhere" / "tuesday", quiet)
    erase(restored(site, folder), ADMIN, Identifier("12345"))
    shutil.rmtree(folder)
    assert shown(restored(site, newer)) == [MASS]


def test_a_damaged_journal_stops_a_restore_and_a_missing_one_does_not(backed_up, restored):
    site, folder = backed_up
    back_up(site, folder, quiet)
    (written,) = folder.glob("journal-*")
    written.write_bytes(written.read_bytes()[:-1])
    with pytest.raises(RejectedInput, match="is damaged"):
        restored(site, folder)
    written.unlink()
    assert shown(restored(site, folder)) == [CYST, MASS]


def test_the_nightly_run_tells_the_backups_of_a_new_opt_out_and_clears_the_quarantine(backed_up, restored, new_site):
    site, folder = backed_up
    quarantine(site, {"theirs": b"MRN: 12345"})
    back_up(site, folder, quiet)
    nightly.begin(site := new_site(home=site.settings.home, exclude={"patients": ["12345"]}))
    for each in (site, restored(site, folder)):
        with each.ledger.read() as db:
            assert items.all_refused(db) == []
        assert shown(each) == [MASS]
