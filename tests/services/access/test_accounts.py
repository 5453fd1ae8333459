"""Whose work a token or a sign-in gets."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from sqlalchemy import select

from schemas.api.access import Caller, Role
from schemas.api.research import Description
from schemas.errors import BadQuery, Forbidden
from services.access import accounts, sessions, tokens
from services.research import collections
from stores.ledger import Ledger
from stores.ledger.access import accounts as stored
from stores.ledger.access.tables import tokens as tokens_table
from stores.ledger.tables import OF_ACCOUNT, every_table
from tests.feed import ADMIN
from tests.release.upgrade import unpack
from tests.search_api.callers import READER, entries, token_of


def holder(site, caller=READER, days=1):
    return tokens.find(site, token_of(site, caller, days)).holder


def work_of(site, caller):
    return sorted(collections.names(site, caller).values())


def test_a_revoked_name_starts_afresh_unless_the_admin_names_the_account(any_site):
    site = any_site
    collections.create(site, holder(site), Description(name="Mine"))
    assert tokens.revoke(site, ADMIN, "rui").accounts == ["rui"]
    namesake = holder(site)
    assert (namesake.name, namesake.account, work_of(site, namesake)) == ("rui", "rui#2", [])
    assert sessions.resume(site, sessions.open_with_token(site, token_of(site, READER))).caller.account == "rui#2"

    returned = tokens.find(site, tokens.create(site, ADMIN, replace(READER, account_id="rui"))).holder
    assert work_of(site, returned) == ["Mine"]
    with pytest.raises(BadQuery, match="rui, rui#2 all use that name"):
        tokens.create(site, ADMIN, READER)
    with pytest.raises(BadQuery, match="no account riu"):
        tokens.create(site, ADMIN, replace(READER, account_id="riu"))
    assert tokens.revoke(site, ADMIN, "rui", account_only=True).accounts == ["rui"]
    assert holder(site).account == "rui#2"


def test_renewing_and_replacing_a_token_keep_the_account(site):
    expired, old, new = (tokens.find(site, token_of(site, READER, days)) for days in (-1, 90, 30))
    tokens.revoke(site, ADMIN, old.id)
    last = holder(site)
    assert {expired.account, old.account, new.account, last.account} == {"rui"}
    for token_id in (new.id, last.credential.split()[1]):
        tokens.revoke(site, ADMIN, token_id)
    # The token that had expired was never revoked, and must not keep the account open.
    assert holder(site).account == "rui#2"


def test_a_revocation_says_whose_token_it_was(site):
    token = tokens.find(site, token_of(site, READER))
    tokens.revoke(site, ADMIN, token.id)
    (entry,) = entries(site, action="revoke token")
    assert entry.asked == {"holders": ["rui"], "which": token.id, "tokens": [token.id]}


def test_single_sign_on_follows_the_subject_and_not_the_name(site):
    def account(subject, name, issuer="https://id.example"):
        with site.ledger.write() as db:
            return stored.enter_subject(db, issuer, subject, name)

    assert [account("1", "oidc:li"), account("1", "oidc:li.wang")] == ["oidc:li"] * 2
    assert account("2", "oidc:li") == "oidc:li#2"
    assert account("2", "oidc:li", "https://moved.example") == "oidc:li#2"
    assert account("1", "oidc:bo", "https://other.example") == "oidc:bo"
    cookie = sessions.open_for(site, Caller("oidc:li", Role.ADMIN, credential="subject 3"))
    assert sessions.resume(site, cookie).caller.account == "oidc:li#3"


def test_merging_brings_work_tokens_and_sessions_together(any_site):
    site = any_site
    collections.create(site, holder(site), Description(name="Old"))
    tokens.revoke(site, ADMIN, "rui")
    cookie = sessions.open_with_token(site, token := token_of(site, READER))
    collections.create(site, tokens.find(site, token).holder, Description(name="New"))
    with pytest.raises(Forbidden):
        accounts.merge(site, READER, "rui#2", "rui")
    for source, target in (("rui", "rui"), ("rui", "nobody"), ("\0", "rui")):
        with pytest.raises(BadQuery):
            accounts.merge(site, ADMIN, source, target)
    accounts.merge(site, ADMIN, "rui#2", "rui")
    for caller in (sessions.resume(site, cookie).caller, tokens.find(site, token).holder, holder(site)):
        assert work_of(site, caller) == ["New", "Old"]
    assert [each.id for each in accounts.listed(site, ADMIN)] == ["rui"]


def test_every_column_that_names_a_person_follows_a_merge():
    people = ("owner", "author", "account", "recipient", "added_by")
    columns = [each for table in every_table() for each in table.c if each.name in people]
    assert [str(each) for each in columns if not OF_ACCOUNT.items() <= each.info.items()] == []


def test_the_names_of_the_first_release_become_accounts(tmp_path):
    unpack(tmp_path)
    file = shutil.copy(tmp_path / "backup" / "ledger.sqlite", tmp_path / "ledger.sqlite")
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("UPDATE collections SET owner = 'oidc:li'")
        db.execute("UPDATE audit SET caller = 'oidc:li', credential = 'subject 7' WHERE id = 1")
    with closing(Ledger(file)) as ledger:
        ledger.migrate()
        with ledger.write() as db:
            assert set(stored.every(db)) == {"officer", "reader", "revoked", "oidc:li"}
            assert all(row.name == row.account for row in db.execute(select(tokens_table)))
            comers = [stored.enter_subject(db, "https://id.example", subject, "oidc:li") for subject in "87"]
    assert comers == ["oidc:li#2", "oidc:li"]
