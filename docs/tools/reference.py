"""Writes the reference pages for settings and commands from the descriptions in the code.

Run `python docs/tools/reference.py` after you change a setting or a command. A test fails until you have.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel

from radkin.cli import app
from schemas.settings import Settings
from schemas.settings.base import Source
from schemas.settings.network import Pull

FOLDER = Path(__file__).parents[1] / "reference"
NOTICE = "<!-- Written by docs/tools/reference.py. Change the descriptions in the code, then run it. -->"

Schema = dict[str, Any]

SETTINGS_INTRODUCTION = """\
# Settings

Write settings in `radkin.toml`, or as variables: `quiet_seconds = 120` in the file is the same as
`RADKIN_QUIET_SECONDS=120`. A variable overrides the file. In a variable, write a list or a table as JSON.

Radkin looks for `radkin.toml` in the current folder and in `RADKIN_HOME` (`~/.radkin` by default). If both files give a
setting, the one in `RADKIN_HOME` wins. Only `exclude` adds up: what either file or `RADKIN_EXCLUDE` lists is kept out.
To read one other file instead, name it in `RADKIN_CONFIG`.

An unknown key is an error, and every command warns of an unknown `RADKIN_*` variable.
After a change, restart Radkin and run `radkin doctor`. A setting of the type *secret* can
be [read from a file](../admin/keys.md#read-passwords-from-files)."""

COMMANDS_INTRODUCTION = """\
# Commands

Commands work whether or not Radkin's services are running, and act as an admin. Add `--help` to any of them.

Where there is no site yet, the services begin one, and say so. So do `up`, `ingest`, `pull`, `status`, `sources`,
`doctor`, `search`, `reembed`, `token create` and `token link`. `restore` and `move` fill one. Every other command that
needs a site refuses, and makes nothing.

A command exits with 0 on success. It exits with 1 if it ran but found a problem, such as quarantined input, and with 2
if it could not run, for example because a setting is wrong."""

# The settings are listed in the order of the code. Each of these begins a new section.
SECTIONS = {
    "home": "Home and secret",
    "database_url": "Stores",
    "host": "Serving and access",
    "metrics_port": "Metrics and load",
    "folders": "Receiving studies",
    "listeners": "Sources on the network",
    "follow_up_grace_days": "Follow-up and report quality",
    "channels": "Notifications",
    "departments": "Processing studies",
    "retention_days": "Retention and exclusion",
}

# Each class of nested table, and its heading. Those in SHARED are described once, and not again in each subclass.
TABLES = {
    "Source": "Every source",
    "Folder": "`[[folders]]`",
    "DicomListener": "`[[listeners]]` of kind `dicom`",
    "Hl7Listener": "`[[listeners]]` of kind `hl7`",
    "HttpListener": "`[[listeners]]` of kind `http`",
    "ServerTls": "A listener's `tls`",
    "Pull": "Every pull",
    "DicomWebPull": "`[[pulls]]` of kind `dicomweb`",
    "DicomPull": "`[[pulls]]` of kind `dicom`",
    "BucketPull": "`[[pulls]]` of kind `s3`",
    "ViewPull": "`[[pulls]]` of kind `sql`",
    "OAuthClient": "A pull's `oauth`",
    "ClientTls": "A pull's `tls`",
    "Channel": "`[[channels]]`",
    "Oidc": "`[oidc]`",
    "Grant": "`[oidc.groups]`",
    "Exclusions": "`[exclude]`",
    "OptOut": "A patient in `[exclude]`",
}
SHARED: tuple[type[BaseModel], ...] = (Source, Pull)

TYPES = {"string": "text", "integer": "whole number", "boolean": "true or false", "password": "secret"}
BOUNDS = {"minimum": "at least", "exclusiveMinimum": "over", "maximum": "at most", "exclusiveMaximum": "under"}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(' '.join(cell.split()) for cell in line)} |" for line in lines)


def link(heading: str, text: str = "") -> str:
    anchor = "-".join(re.sub(r"[^\w\s-]", "", heading).lower().split())
    return f"[{text or heading}](#{anchor})"


def type_of(field: Schema) -> str:
    if reference := field.get("$ref"):
        return link(TABLES[reference.rpartition("/")[2]], "table")
    if kinds := field.get("discriminator", {}).get("mapping"):
        return " or ".join(link(TABLES[ref.rpartition("/")[2]], kind) for kind, ref in kinds.items())
    if choices := field.get("anyOf"):
        return " or ".join(type_of(choice) for choice in choices if choice.get("type") != "null")
    if values := field.get("enum") or ("const" in field and [field["const"]]):
        return " or ".join(f"`{json.dumps(value)}`" for value in values)
    if pair := field.get("prefixItems"):
        return f"[{', '.join(map(type_of, pair))}]"
    if field["type"] == "array":
        return f"[{type_of(field['items'])}, …]"
    if field["type"] == "object":
        return f"{{name = {type_of(field['additionalProperties'])}, …}}"
    kind: str = field.get("format") or field["type"]
    bounds = ", ".join(f"{words} {field[key]:,}" for key, words in BOUNDS.items() if key in field)
    return TYPES.get(kind, kind) + (f" ({bounds})" if bounds else "")


def default_of(name: str, owner: Schema) -> str:
    if name in owner.get("required", ()):
        return "**required**"
    value = owner["properties"][name].get("default")
    return "" if value in (None, "", []) or isinstance(value, dict) else f"`{json.dumps(value)}`"


def keys(owner: Schema, names: Iterable[str]) -> str:
    fields = owner["properties"]
    rows = [
        (f"`{name}`", fields[name].get("description", ""), default_of(name, owner), type_of(fields[name]))
        for name in names
    ]
    return table(("Key", "Meaning", "Default", "Type"), rows)


def settings_page() -> str:
    schema = Settings.model_json_schema()
    sections: dict[str, list[str]] = {heading: [] for heading in SECTIONS.values()}
    heading = ""
    for name in schema["properties"]:
        heading = SECTIONS.get(name, heading)
        sections[heading].append(name)
    parts = [NOTICE, SETTINGS_INTRODUCTION]
    for heading, names in sections.items():
        parts += [f"## {heading}", keys(schema, names)]

    shared = {model.__name__: model.model_json_schema() for model in SHARED}
    for name, heading in TABLES.items():
        own = (schema["$defs"] | shared)[name]
        bases = {key: base for key, base in shared.items() if set(base["properties"]) < set(own["properties"])}
        inherited = {key for base in bases.values() for key in base["properties"]}
        also = " and ".join(link(TABLES[key], TABLES[key].lower()) for key in bases)
        about = own.get("description", "") + (f" This table also takes the keys of {also}." if also else "")
        names = sorted((key for key in own["properties"] if key not in inherited), key=lambda key: key != "kind")
        parts += [f"## {heading}", about.strip(), keys(own, names)]
    return "\n\n".join(filter(None, parts)) + "\n"


def commands(name: str = "radkin", command: Any = None) -> Iterator[tuple[str, Any]]:
    """Every command with its full name. Typer does not export the classes of commands and their parameters."""
    command = command or typer.main.get_command(app)
    yield name, command
    for word, subcommand in sorted(getattr(command, "commands", {}).items()):
        yield from commands(f"{name} {word}", subcommand)


def spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return str(parameter.metavar or parameter.name.upper()) + ("..." if parameter.nargs < 0 else "")
    return ", ".join(parameter.opts + parameter.secondary_opts) + ("" if parameter.is_flag else " VALUE")


def parameter_row(parameter: Any, command: Any) -> tuple[str, str, str]:
    meaning = parameter.help or ""
    if choices := re.search(r"\w+(\|\w+)+", parameter.get_help_record(typer.Context(command))[0]):
        meaning += " One of " + ", ".join(f"`{choice}`" for choice in choices[0].split("|")) + "."
    if parameter.max is not None:
        meaning += f" From {parameter.min:,} to {parameter.max:,}."
    if parameter.multiple and "repeated" not in meaning:
        meaning += " May be repeated."
    if parameter.required:
        default = "**required**"
    elif isinstance(parameter.show_default, str):
        default = parameter.show_default
    else:
        default = "" if parameter.default is None or parameter.default is False else str(parameter.default)
    return f"`{spelling(parameter)}`", meaning, default


def usage(name: str, command: Any) -> str:
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    words = [spelling(each) if each.required else f"[{spelling(each)}]" for each in arguments]
    if len(arguments) < len(command.params):
        words.append("[OPTIONS]")
    if hasattr(command, "commands"):
        words.append("[COMMAND]" if command.invoke_without_command else "COMMAND")
    return " ".join([name, *words])


def commands_page() -> str:
    _, *every = commands()
    overview = [(link(name, f"`{name}`"), command.help or "") for name, command in every if name.count(" ") == 1]
    parts = [NOTICE, COMMANDS_INTRODUCTION, table(("Command", "What it does"), overview)]
    for name, command in every:
        parts += [f"{'#' * (1 + name.count(' '))} {name}", command.help, f"```text\n{usage(name, command)}\n```"]
        if rows := [parameter_row(parameter, command) for parameter in command.params]:
            parts.append(table(("Argument or option", "Meaning", "Default"), rows))
    return "\n\n".join(filter(None, parts)) + "\n"


def pages() -> dict[Path, str]:
    return {FOLDER / "settings.md": settings_page(), FOLDER / "commands.md": commands_page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
