"""Reads a recipe, and finds the towers that it starts from."""

import tomllib
from dataclasses import asdict, fields
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from encoders.presets import preset
from encoders.towers.weights import Spec, pinned
from schemas.errors import BadQuery
from schemas.messages import Message, plain_fault
from schemas.model import ModelSpec
from schemas.recipe import Recipe

T = TypeVar("T")

MAX_CHARACTERS = 200_000


def read_recipe(text: str) -> Recipe:
    if len(text) > MAX_CHARACTERS:
        raise BadQuery("recipe", "A recipe can have at most {limit:,} characters.", limit=MAX_CHARACTERS)
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadQuery("recipe", "The recipe is not valid TOML: {reason}.", reason=error) from None
    except (RecursionError, ValueError):
        raise BadQuery("recipe", "The recipe nests too deeply, or has a number that is too long.") from None
    return _validated(Recipe, tables)


def base_of(recipe: Recipe, live: ModelSpec) -> ModelSpec:
    base = preset(recipe.base) if recipe.base else live
    text = _changed(base.text, recipe.text_tower, "text_tower")
    image = _changed(base.image, recipe.image_tower, "image_tower")
    return ModelSpec(base.name, text, image)


def _changed(spec: Spec, changes: dict[str, Any], table: str) -> Spec:
    names = [each.name for each in fields(spec)]
    if not changes.keys() <= set(names):
        raise BadQuery("recipe", "The recipe's {table} can set only {names}.", table=table, names=", ".join(names))
    # Another source is another network, of which the base's revision and runtime say nothing.
    values = (asdict(spec) if "source" not in changes else {}) | changes
    changed = _validated(type(spec), values, table)
    # A tower that an earlier training tuned is pinned already, and its folder may be on another host.
    return changed if changed.revision and "source" not in changes else pinned(changed)


def _validated(kind: type[T], values: dict[str, Any], *table: str) -> T:
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, (*table, *first["loc"])))[:80] or Message("its top")
        unknown = first["type"] == "unexpected_keyword_argument"
        reason = Message("There is no such setting.") if unknown else plain_fault(first)
        raise BadQuery("recipe", "The recipe is faulty at {place}: {reason}", place=place, reason=reason) from None
