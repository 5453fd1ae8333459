"""From a model's name or file to its spec."""

import tomllib
from dataclasses import fields, replace
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from encoders.presets import preset, presets
from runtime import projection
from runtime.context import Context
from runtime.model_store import ModelStore
from schemas.errors import BadQuery, Misconfigured, ModelUnavailable
from schemas.messages import Message, plain_fault
from schemas.model import ImageSpec, ModelSpec, TextSpec
from stores.ledger import Ledger
from stores.ledger.index import versions
from stores.ledger.models import trained

Spec = TypeVar("Spec", TextSpec, ImageSpec)

_MAX_SPEC_BYTES = 100_000


def spec_of(ledger: Ledger, model: str | ModelSpec) -> ModelSpec:
    """`model` is a preset's or a trained model's name, or a spec already."""
    if isinstance(model, ModelSpec):
        return model
    with ledger.read() as db:
        own = {row.name: row for row in trained.listed(db)}
    if model in own and own[model].stage != "trained":
        note = own[model].note
        refusal = (
            Message("That model is not trained. {note}", note=note) if note else Message("That model is not trained.")
        )
        raise BadQuery("name", refusal)
    if spec := own[model].spec if model in own else presets().get(model):
        return spec
    names = ", ".join([*(key for key, row in own.items() if row.stage == "trained"), *presets()])
    raise BadQuery(
        "name", "There is no model of that name. Give the path of a .toml spec, or one of: {names}.", names=names
    )


def _tower(default: Spec, key: str, table: object, folder: Path) -> Spec:
    if table is None:
        return default
    allowed = [field.name for field in fields(default)]
    if not isinstance(table, dict) or not set(table) <= set(allowed):
        raise BadQuery(
            "name", "The spec's [{key}] table takes only these keys: {names}.", key=key, names=", ".join(allowed)
        )
    try:
        spec = TypeAdapter(type(default)).validate_python(table)
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadQuery(
            "name",
            "The spec's {key}.{field} is wrong: {reason}",
            key=key,
            field=fault["loc"][0],
            reason=plain_fault(fault),
        ) from None
    beside = folder / Path(spec.source).expanduser()
    return replace(spec, source=str(beside.resolve())) if beside.is_dir() else spec


def from_file(path: Path) -> ModelSpec:
    """A tower that the file leaves out is the default's. A folder may be given relative to the file."""
    if path.stat().st_size > _MAX_SPEC_BYTES:
        raise BadQuery("name", "A model's spec has at most {limit:,} bytes.", limit=_MAX_SPEC_BYTES)
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadQuery("name", "The spec is not valid TOML in UTF-8: {reason}.", reason=error) from None
    if not tables or not tables.keys() <= {"text", "image"}:
        raise BadQuery("name", "A model's spec has a [text] table, an [image] table or both, and nothing else.")
    default = preset()
    text = _tower(default.text, "text", tables.get("text"), path.parent)
    return ModelSpec(path.stem, text, _tower(default.image, "image", tables.get("image"), path.parent))


def pinned_to_files(model_store: ModelStore, spec: ModelSpec) -> ModelSpec:
    """Files that cannot be had are a fault of this request: nothing is down, and the live model goes on."""
    from encoders.towers import pinned

    def pin(tower: Spec) -> Spec:
        if model_store.holds(tower):
            return tower
        try:
            return pinned(tower)
        except (ModelUnavailable, Misconfigured) as error:
            raise BadQuery("name", str(error)) from None

    return replace(spec, text=pin(spec.text), image=pin(spec.image))


def ready_for_use(model_store: ModelStore, spec: ModelSpec) -> ModelSpec:
    """Pin the spec to its files. Those of a local folder are copied to the object store, for the other hosts."""
    spec = pinned_to_files(model_store, spec)
    model_store.keep(spec.text)
    model_store.keep(spec.image)
    return spec


def discard_unused(context: Context, spec: ModelSpec) -> None:
    """Delete those of the model's files that no other model or version has."""
    with context.ledger.read() as db:
        others = [*(each.spec for each in versions.kept(db)), *(each.spec for each in trained.listed(db))]
    for tower in (spec.text, spec.image):
        if not any(tower.revision in (other.text.revision, other.image.revision) for other in others):
            context.model_store.discard(tower)
    if spec.heads and not any(other.heads == spec.heads for other in others):
        for key in (projection.history_key(spec.heads), spec.heads):
            context.objects.delete(key)
