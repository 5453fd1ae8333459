import shutil
from base64 import b64encode
from dataclasses import replace

import pytest

from encoders.towers import ImageTower, TextTower
from runtime import model_cache
from schemas.api.access import Caller, Role
from schemas.api.models import GoldQuery
from schemas.errors import BadQuery, Forbidden, NotFound
from services import gold_queries
from services.models import overview, registry, rollout
from services.models.warmup import Preloader
from stores.ledger.index import versions
from stores.ledger.index.rollout import report_preloaded
from stores.ledger.queue.jobs import Kind
from tests.feed import ADMIN, ingest, search, status, studies_of
from tests.learning import build_one_batch, fill, image, report, rows_of, settle, start_with, tiny
from workers.inline import catch_up
from workers.runner import run_batch


@pytest.fixture
def filled(site):
    fill(start_with(site, tiny("first")), range(20), pictured=range(3))
    return site


def found(site, number):
    return studies_of(site, f"ACC{1000 + number}")[0].study_id in [
        hit.study_id for hit in search(site, f"case{number}x")
    ]


@pytest.mark.long
def test_changes_during_a_build_a_pause_and_after_the_switch_are_right_in_both_versions(any_site):
    site = start_with(any_site, tiny("first"))
    fill(site, range(40), pictured=range(2))
    rollout.reembed(site, ADMIN, tiny("second", 28, "cls"))
    build_one_batch(site)
    view = overview.version(site, ADMIN, 2)
    assert (view.stage, view.done, view.total, status(site).pending) == ("building", 16, 40, 0)
    assert view.seconds_left > 0

    ingest(site, report(40), report(1, "Acute appendicitis.", status="corrected"))
    assert overview.version(site, ADMIN, 2).done <= 16, "ingest neither waits for the build nor does its work"
    rollout.pause(site, ADMIN, 2)
    ingest(site, *(report(n, f"Renal calculus, case{n}x.", status="corrected") for n in range(20, 40)), image(5))
    assert settle(site) == {1: "live", 2: "paused"}

    rollout.switch(site, ADMIN, 2)
    assert settle(site) == {1: "standby", 2: "live"}
    assert status(site).index_version == 2
    ingest(site, report(41), report(2, status="cancelled"), report(3, status="cancelled"))
    assert rows_of(site, 1) == rows_of(site, 2)

    rollout.roll_back(site, ADMIN)
    assert not run_batch(site, Kind.REEMBED), "a rollback has nothing to encode"
    assert settle(site) == {1: "live", 2: "retired"}
    assert found(site, 40)
    assert found(site, 41)
    assert "appendicitis" in search(site, "appendicitis")[0].findings
    with pytest.raises(BadQuery, match="no earlier"):
        rollout.roll_back(site, ADMIN)

    rollout.drop(site, ADMIN, 2)
    assert settle(site) == {1: "live"}
    assert not rows_of(site, 2)
    assert rollout.reembed(site, ADMIN, tiny("first")).id == 3


def test_forgetting_a_study_reaches_every_version_and_its_terms(filled):
    rollout.reembed(filled, ADMIN, tiny("second", 28, "cls"), force=True)
    settle(filled)
    gone = studies_of(filled, "ACC1001")[0].study_id
    with filled.ledger.write() as db:
        versions.forget(db, [gone])
        for version in (1, 2):
            assert not versions.entries_of(db, version, [gone])
            assert not versions.vectors_of(db, version, "images", gone)
            assert versions.reports_with(db, version, [])[versions.ALL_REPORTS] == 19
    assert not found(filled, 1)


def test_a_version_that_rests_lets_go_of_a_text_that_has_changed(filled):
    rollout.reembed(filled, ADMIN, tiny("second", 28, "cls"), force=True)
    settle(filled)
    rollout.roll_back(filled, ADMIN)
    settle(filled)
    ingest(filled, report(7, "No abnormality.", status="corrected"))
    changed = studies_of(filled, "ACC1007")[0].study_id
    assert changed not in {key.study_id for _, key in rows_of(filled, 2)}
    rollout.switch(filled, ADMIN, 2, force=True)
    assert settle(filled) == {1: "standby", 2: "live"}
    assert rows_of(filled, 1) == rows_of(filled, 2)


def test_the_same_towers_are_not_run_again(filled, monkeypatch):
    for tower in (TextTower, ImageTower):
        monkeypatch.setattr(tower, "encode", lambda *_: pytest.fail("A tower ran."))
    rollout.reembed(filled, ADMIN, replace(tiny("first"), name="again"), force=True)
    assert settle(filled) == {1: "standby", 2: "live"}


@pytest.mark.long
def test_the_gate_refuses_a_model_that_loses_the_gold_answers(site):
    fill(start_with(site, tiny("first")), range(24), pictured=range(24))
    ids = [studies_of(site, f"ACC{1000 + n}")[0].study_id for n in range(24)]
    queries = [GoldQuery(text=f"case{n}x", expected=[ids[n]], category="words") for n in range(6)]
    queries += [GoldQuery(image=b64encode(image(n)), expected=[ids[n]], category="pictures") for n in range(6)]
    gold_queries.add(site, ADMIN, queries)
    blind = replace(tiny("first"), name="blind", image=replace(tiny("first").image, std=(1e9, 1e9, 1e9)))
    rollout.reembed(site, ADMIN, blind)
    assert settle(site) == {1: "live", 2: "refused"}
    (result,) = overview.gate_history(site, ADMIN)
    regressed = {row.category for row in result.rows if row.regressed}
    assert "gold: pictures" in regressed
    assert "gold: words" not in regressed
    rollout.reembed(site, ADMIN, blind, force=True)
    assert settle(site) == {1: "standby", 2: "live"}


def test_the_switch_waits_for_the_api_which_then_lets_go_of_old_towers(filled, monkeypatch):
    with filled.ledger.write() as db:
        report_preloaded(db, "slow", {1: ""}, 600)
    rollout.reembed(filled, ADMIN, second := tiny("second", 28, "cls"), force=True)
    while overview.version(filled, ADMIN, 2).stage != "switching":
        run_batch(filled, Kind.ROLLOUT), run_batch(filled, Kind.REEMBED)
    run_batch(filled, Kind.ROLLOUT)
    assert status(filled).index_version == 1

    Preloader(filled).start()
    with filled.ledger.write() as db:
        report_preloaded(db, "slow", {2: ""}, 0.5)
    assert settle(filled) == {1: "standby", 2: "live"}

    tower = filled.image_tower(second.image)
    rollout.roll_back(filled, ADMIN)
    settle(filled)
    monkeypatch.setattr(model_cache, "IDLE_SECONDS", 0)
    filled.models.release(but=[tiny("first")])
    assert filled.image_tower(second.image) is not tower


def test_bad_input_leaves_the_live_index_untouched(filled):
    with pytest.raises(BadQuery, match="no model of that name"):
        rollout.reembed(filled, ADMIN, "nonesuch")
    with pytest.raises(Forbidden):
        rollout.reembed(filled, Caller("reader", Role.READER), "default")
    with pytest.raises(BadQuery, match="cannot be dropped"):
        rollout.drop(filled, ADMIN, 1)
    with pytest.raises(NotFound):
        rollout.switch(filled, ADMIN, 9)

    nan = replace(tiny("first"), name="nan", image=replace(tiny("first").image, mean=(1e38, 0, 0), std=(1e-30, 1, 1)))
    rollout.reembed(filled, ADMIN, nan, force=True)
    with pytest.raises(BadQuery, match="Another job"):
        rollout.reembed(filled, ADMIN, tiny("second", 28, "cls"))
    assert settle(filled) == {1: "live", 2: "failed"}
    assert "not numbers" in overview.version(filled, ADMIN, 2).note
    catch_up(filled)
    assert (status(filled).quarantined, found(filled, 4)) == (0, True)


def test_a_study_that_cannot_be_encoded_stops_the_switch(filled):
    shutil.rmtree(filled.settings.home / "objects" / "images")
    rollout.reembed(filled, ADMIN, tiny("second", 28, "cls"), force=True)
    assert settle(filled) == {1: "live", 2: "failed"}
    assert "3 studies" in overview.version(filled, ADMIN, 2).note


def test_a_folder_is_kept_in_the_object_store_until_its_version_is_dropped(filled, tmp_path):
    shutil.copytree(tiny("first").text.source, tmp_path / "words")
    (tmp_path / "words" / "tokenizer_notes").write_text("Another digest.")
    (tmp_path / "own.toml").write_text(
        f'[text]\nsource = "words"\n[image]\nsource = "{tiny("first").image.source}"\nsize = 28'
    )
    rollout.reembed(filled, ADMIN, registry.from_file(tmp_path / "own.toml"), force=True)
    shutil.rmtree(tmp_path / "words")
    assert settle(filled) == {1: "standby", 2: "live"}
    assert found(filled, 4)
    kept = filled.settings.home / "objects" / "models" / filled.live_version().spec.text.revision
    assert list(kept.iterdir())
    rollout.roll_back(filled, ADMIN)
    settle(filled)
    rollout.drop(filled, ADMIN, 2)
    settle(filled)
    assert not list(kept.iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[text", "not valid TOML"),
        ("", r"has a \[text\] table"),
        ("text = 3", "only these keys"),
        ('[text]\nsource = "a/b"\npoling = "cls"', "only these keys"),
        ('[image]\nsource = "a/b"\npooling = "most"', "image.pooling"),
        ("[image]\nsize = 224", "image.source"),
    ],
)
def test_a_faulty_spec_is_explained(tmp_path, text, message):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(BadQuery, match=message):
        registry.from_file(tmp_path / "own.toml")
