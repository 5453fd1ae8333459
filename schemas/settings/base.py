"""What the parts of the settings share."""

import codecs
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


def _known_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError("no such character encoding; try gb18030 or utf-8") from None


FullPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Table(BaseModel):
    """A table of `radkin.toml`. A misspelt key is an error, not a default."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Source(Table):
    """What a source's records do not say for themselves."""

    name: str = Field(pattern=r"^[\w.-]{1,48}$")
    department: str = ""
    issuer: str = ""
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    day_first: bool | None = None
    accession_field: str | None = None


class Folder(Source):
    path: FullPath
    watch: bool = True
    """False leaves the folder to the nightly sweep."""
