"""The models that Radkin knows by name."""

import tomllib
from importlib.resources import files

from schemas.errors import Misconfigured
from schemas.model import ImageSpec, ModelSpec, TextSpec


def presets() -> dict[str, ModelSpec]:
    """A preset that leaves out one of its towers takes the default's."""
    tables = tomllib.loads(files("encoders").joinpath("presets.toml").read_text("utf-8"))
    specs = {}
    for name, table in tables.items():
        towers = tables["default"] | table
        statistics = {key: tuple(towers["image"][key]) for key in ("mean", "std") if key in towers["image"]}
        specs[name] = ModelSpec(name, TextSpec(**towers["text"]), ImageSpec(**towers["image"] | statistics))
    return specs


def preset(name: str = "default") -> ModelSpec:
    known = presets()
    if name not in known:
        raise Misconfigured(f"There is no model of that name. The presets are: {', '.join(known)}.")
    return known[name]
