"""Training as a user runs it, on pairs in which the picture tells the finding."""

from contextlib import nullcontext

import numpy as np
import pytest
from typer.testing import CliRunner

import encoders.training
from encoders.towers import ImageTower
from radkin.cli import app
from schemas.errors import BadQuery, Unavailable
from services.admin import review
from services.evaluation import holdout, trials
from services.models import dataset, overview, rollout, training
from services.search.service import warm_up
from stores.ledger.archive import studies
from tests.feed import ADMIN, catch_up, dicom, ingest, picture, search, status, studies_of, table
from tests.learning import FINDINGS, fill, report, settle, start_with, tiny

PATIENTS = 70


def image(number, finding):
    noise = np.random.default_rng(number).normal(0, 3, (128, 128))
    pixels = np.clip(picture(finding % len(FINDINGS)) + noise, 0, 255).astype(np.uint8)
    return dicom(f"ACC{1000 + number}", f"MRN{5000 + number}", PixelData=pixels.tobytes())


@pytest.fixture(scope="module")
def site(open_site):
    with open_site(secret="a fixed secret, so that the split is the same each time") as site:
        start_with(site, tiny("first"))
        ingest(site, table(*map(report, range(PATIENTS))), *(image(n, n) for n in range(PATIENTS)))
        yield site


@pytest.fixture
def radkin(site, monkeypatch):
    monkeypatch.setattr("radkin.commands.models.open_context", lambda **_: nullcontext(site))
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_no_held_out_patient_is_trained_on(site):
    with site.ledger.read() as db:
        parts = [studies.get(db, ids).values() for ids in (dataset.held_out(db, 999), dataset.for_training(db, 999))]
    held_out, learned = ({row.study.facts.patient_id for row in rows} for rows in parts)
    assert held_out
    assert held_out.isdisjoint(learned)
    assert len(held_out | learned) == PATIENTS


def test_an_untrained_model_does_not_find_held_out_studies_through_themselves(site):
    found = [
        trial.run(site.live_version()) for trial in trials.of_held_out(site) if trial.category == "image to report"
    ]
    assert 0.2 < np.mean([each.recall(1) for each in found]) < 0.8
    figures = holdout.evaluate(site, ADMIN, None).figures["Image to report"][0]
    assert 0.2 < figures.metrics["R@1"].mean < 0.8


@pytest.mark.long
def test_train_evaluate_reembed_audit_and_rollback(site, radkin, tmp_path, monkeypatch):
    text_hits = search(site, "left pleural effusion")
    assert radkin("train", "own").exit_code == 0
    assert status(site).index_version == 1
    for stored in (site.settings.home / "objects" / "models").rglob("*"):
        assert stored.is_dir() or not any(word in stored.read_bytes() for word in (b"case1", b"There is"))

    assert "Report to image" in radkin("evaluate", "own", "--output", tmp_path / "own.html").output
    assert (tmp_path / "own.html").read_text().count("<svg") >= 3

    with monkeypatch.context() as patch:
        patch.setattr(ImageTower, "encode", lambda *_: pytest.fail("Heads need no tower."))
        assert "is live" in radkin("reembed", "own", "--force").output
    warm_up(site, site.live_version())
    assert [hit.study_id for hit in search(site, "left pleural effusion")] == [hit.study_id for hit in text_hits]
    assert FINDINGS[3] in search(site, files=[image(203, 3)], match="reports")[0].findings
    assert FINDINGS[1] in search(site, FINDINGS[1], match="images")[0].findings

    ingest(site, *(report(n) for n in range(100, 110)), *(image(n, n + 1 + n % 3) for n in range(100, 110)))
    mismatched = {studies_of(site, f"ACC{1000 + n}")[0].study_id for n in range(100, 110)}
    doubted = {pair.study_id for pair in review.waiting(site, ADMIN).doubted}
    assert len(doubted & mismatched) >= 3
    assert len(doubted - mismatched) <= 2
    review.dismiss(site, ADMIN, min(doubted))
    assert len(review.waiting(site, ADMIN).doubted) == len(doubted) - 1

    radkin("models", "remove", "own")
    assert search(site, files=[image(203, 3)], match="reports")
    assert "Index version 1" in radkin("rollback").output
    assert (status(site).studies, review.waiting(site, ADMIN).doubted) == (PATIENTS + 10, [])


@pytest.mark.parametrize(
    "recipe",
    [
        "tuning = { text_blocks = 1, image_blocks = 1, epochs = 3, batch = 12, text_rate = 3e-3, image_rate = 3e-3 }",
        "reranker = { epochs = 20, rate = 1e-2 }",
    ],
    ids=["tuned", "reranking"],
)
@pytest.mark.long
def test_tuned_towers_and_a_reranker_go_live_and_roll_back(site, radkin, tmp_path, recipe):
    def answers():
        asked = search(site, files=[image(203, 3)]), search(site, "left pleural effusion")
        return [[hit.study_id for hit in hits] for hits in asked]

    # Heads that know nothing leave the later stages something to gain, or these would be dropped.
    idle = 'heads = { start = "random", width = 16, epochs = 0, text_rate = 0, image_rate = 0 }\n'
    (tmp_path / "recipe.toml").write_text(idle + recipe)
    before, answered, tunes = site.live_version(), answers(), "tuning" in recipe
    assert radkin("train", "more", "--recipe", tmp_path / "recipe.toml").exit_code == 0
    assert not list(site.settings.home.glob("training-*"))
    assert "is live" in radkin("reembed", "more", "--force").output
    radkin("models", "remove", "more")
    spec = site.live_version().spec
    assert (spec.text != before.spec.text, spec.image != before.spec.image) == (tunes, tunes)
    assert site.models.heads(spec, site.objects).reranks != tunes

    number = 300 + 5 * tunes
    ingest(site, report(number), image(number, number))
    (late,) = studies_of(site, f"ACC{1000 + number}")
    for match in ("images", "reports", "both"):
        assert search(site, files=[image(number, number)], match=match)[0].study_id == late.study_id
    assert FINDINGS[1] in search(site, FINDINGS[1])[0].findings
    assert len(search(site, FINDINGS[1], match="images", limit=40)) == 40
    if not tunes:
        assert FINDINGS[3] in search(site, files=[image(203, 3)], match="reports")[0].findings

    assert f"Index version {before.id}" in radkin("rollback").output
    assert search(site, files=[image(number, number)])[0].study_id == late.study_id
    review.withdraw(site, ADMIN, late.study_id)
    catch_up(site)
    assert answers()[0] == answered[0]


@pytest.mark.long
def test_an_interrupted_training_resumes_from_its_checkpoint(site, monkeypatch):
    real, given = encoders.training.train, []

    def interrupted(*arguments, checkpoint, on_checkpoint, **options):
        def keep_and_fail(data):
            on_checkpoint(data)
            raise Unavailable("The worker is gone.")

        given.append(checkpoint)
        return real(
            *arguments, checkpoint=checkpoint, on_checkpoint=on_checkpoint if checkpoint else keep_and_fail, **options
        )

    monkeypatch.setattr(encoders.training, "train", interrupted)
    training.train(site, ADMIN, "resumed", "checkpoint_seconds = 0.001")
    with pytest.raises(Unavailable):
        settle(site)
    settle(site)
    assert [bool(each) for each in given] == [False, True]
    assert {each.name: each.stage for each in overview.trained_models(site, ADMIN)}["resumed"] == "trained"
    training.remove(site, ADMIN, "resumed")


def test_one_job_at_a_time_and_a_cancelled_training_leaves_nothing(site):
    training.train(site, ADMIN, "one")
    for second in (lambda: training.train(site, ADMIN, "two"), lambda: rollout.reembed(site, ADMIN, tiny("first"))):
        with pytest.raises(BadQuery, match="Another job"):
            second()
    training.remove(site, ADMIN, "one")
    settle(site)
    assert "one" not in [each.name for each in overview.trained_models(site, ADMIN)]


@pytest.mark.parametrize(("name", "recipe"), [("default", ""), ("../up", ""), ("own2", "[oops"), ("own2", "epocs = 3")])
def test_a_faulty_name_or_recipe_is_refused_at_once(site, name, recipe):
    with pytest.raises(BadQuery):
        training.train(site, ADMIN, name, recipe)


def test_too_few_pairs(new_site):
    fill(small := start_with(new_site(), tiny("first")), range(2), pictured=range(2))
    training.train(small, ADMIN, "own")
    assert settle(small) == {1: "live"}
    (model,) = overview.trained_models(small, ADMIN)
    assert (model.stage, "few" in model.note) == ("failed", True)
    with pytest.raises(BadQuery, match="not trained"):
        rollout.reembed(small, ADMIN, "own")
    with pytest.raises(BadQuery, match="Too few pairs"):
        holdout.evaluate(small, ADMIN, None)
