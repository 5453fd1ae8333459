"""The stages that run the towers, on tiny models with random weights."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from encoders.towers import ImageTower, TextTower, pinned
from encoders.towers.networks import ImageNetwork, TextNetwork, load_tokenizer
from encoders.training.augmentation import augmented
from encoders.training.loop import Loop
from encoders.training.optional import masked_language
from schemas.model import ImageSpec, ModelSpec
from schemas.recipe import MaskedLanguage
from tests.encoders.towers.random_models import pictures, tiny_image, tiny_text
from tests.encoders.training.archives import KINDS, accuracy, archive, trained

pytestmark = pytest.mark.long

PATTERNS = pictures(len(KINDS), size=32)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    text = tiny_text(tmp_path_factory.mktemp("text"), max_tokens=32)
    image = tiny_image(tmp_path_factory.mktemp("image"), size=28, pooling="mean")
    return ModelSpec("tiny", pinned(text), pinned(image))


def through(spec, count, first=0):
    text, image, random = TextTower(spec.text), ImageTower(spec.image), np.random.default_rng(first)

    def seen(pair):
        pattern = PATTERNS[KINDS.index(pair.extracted.findings[0].concept)]
        shown = [(pattern * 0.8 + random.integers(0, 50, pattern.shape)).astype(np.uint8)]
        passages = text.encode(text.passages(pair.report))
        return replace(pair, passages=passages, images=image.encode(shown), pictures=lambda: shown)

    return [seen(pair) for pair in archive(count, first)]


def changed(before, after):
    old = before.model.state_dict()
    return {name for name, value in after.model.state_dict().items() if not torch.equal(value.cpu(), old[name])}


# Its successor is not in every transformers that Radkin accepts.
@pytest.mark.filterwarnings("ignore:`gradient_checkpointing_enable` is deprecated")
def test_the_top_blocks_learn_and_nothing_below_them_moves(base, tmp_path):
    recipe = """
    heads = { start = "random", width = 16, epochs = 0, text_rate = 0, image_rate = 0 }
    data.validation = 0.3
    [tuning]
    text_blocks = 1
    image_blocks = 1
    epochs = 8
    batch = 12
    text_rate = 3e-3
    image_rate = 3e-3
    gradient_checkpointing = true
    """
    result = trained(through(base, 48), recipe, base, tmp_path)
    losses = result.curves["towers: validation loss"]
    assert min(losses) < 0.8 * losses[0]
    for network, tower in ((TextNetwork, "text"), (ImageNetwork, "image")):
        moved = changed(network(getattr(base, tower)), network(getattr(result.spec, tower)))
        assert moved and all(name.startswith("encoder.layer.") for name in moved)


@pytest.mark.parametrize(
    "recipe", ["data.views = 2", "data.site_pixel_statistics = true", "masked_language.epochs = 1"]
)
def test_heads_fit_the_towers_that_a_stage_leaves(base, tmp_path, recipe):
    pairs = through(base, 30)
    result = trained(pairs, recipe, base, tmp_path)
    assert accuracy(result, through(result.spec, 18, first=600)) > 0.9
    assert result.artefact != trained(pairs, "", base).artefact


def test_the_masked_language_stage_learns_and_adds_terms(base, tmp_path):
    loop, outcomes = Loop("", 0, None, print, 60, lambda *_: None), []
    fit = loop.fit
    loop.fit = lambda *arguments: outcomes.append(fit(*arguments))
    texts, recipe = ["left effusion 胸腔积液"] * 64, MaskedLanguage(epochs=8, rate=1e-2, terms=("effusion", "胸腔积液"))
    spec = masked_language.adapt(loop, base.text, texts, texts[:16], recipe, "cpu", tmp_path)
    assert min(outcomes[0].validation_loss) < 0.6 * outcomes[0].validation_loss[0]
    assert len(load_tokenizer(spec).encode("Effusion 左胸腔积液", add_special_tokens=False)) == 3
    assert TextTower(spec).encode(["effusion"]).shape == (1, 32)


def test_augmentation_never_swaps_left_and_right():
    picture, random = np.zeros((50, 50, 3), np.uint8), np.random.default_rng(0)
    picture[:, :20] = 200
    views = [augmented(picture, ImageSpec(source="", size=32), random) for _ in range(100)]
    assert all(view[:, :16].mean() > 5 * view[:, 16:].mean() for view in views)
    assert len({view.tobytes() for view in views}) == 100
