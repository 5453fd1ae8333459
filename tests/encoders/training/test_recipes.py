from dataclasses import replace

import pytest

from encoders.presets import preset
from encoders.training import base_of, read_recipe
from schemas.errors import BadQuery
from schemas.recipe import Recipe
from tests.encoders.towers.random_models import tiny_image


def test_an_empty_recipe_is_the_default_on_the_live_towers():
    assert read_recipe("") == Recipe()
    assert base_of(Recipe(), replace(preset("bert-resnet"), heads="models/1")) == preset("bert-resnet")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[heads", "not valid TOML"),
        ("heads.epoch = 3", "heads.epoch: There is no such setting."),
        ("heads.epochs = -1", "epochs must be from 0 to 1000"),
        ("loss.temperature = nan", "temperature must be"),
        ('loss.name = "hinge"', "'triplet'"),
        ("tuning = 3", "at tuning"),
        ("a = " + "[" * 5000, "nests too deeply"),
        ("#" * 300_000, "at most"),
        ("image_tower.colour = 1", "can set only"),
        ('image_tower.pooling = "max"', "image_tower.pooling"),
    ],
    ids=lambda value: value[:24],
)
def test_a_faulty_recipe_says_where(text, message):
    with pytest.raises(BadQuery, match=message):
        base_of(read_recipe(text), preset())


def test_a_recipe_can_change_a_tower_or_name_another(tmp_path):
    recipe = read_recipe(f'text_tower.max_tokens = 64\nimage_tower.source = "{tiny_image(tmp_path).source}"')
    base = base_of(recipe, preset())
    assert base.text == replace(preset().text, max_tokens=64)
    assert base.image.cpu_runtime == "torch-fp32" and len(base.image.revision) == 64
