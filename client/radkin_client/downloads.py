"""Exports, saved whole or not at all."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from radkin_client import notices
from radkin_client.errors import UnexpectedAnswer
from radkin_client.records import Notice
from radkin_client.transport import Call, Transport

File = str | PathLike[str]
_MEDIA = {"csv": "text/csv", "zip": "application/zip"}


def download(transport: Transport, call: Call, file: File, told: Sequence[Notice] = ()) -> Path:
    """The file's suffix chooses the format. `told` are the notices that the user has been given already."""
    path = Path(file)
    if (kind := path.suffix.lower().lstrip(".")) not in _MEDIA:
        raise ValueError("The file's name must end in .csv, or in .zip to get the key images too.")
    with TemporaryDirectory(dir=path.parent, prefix=".radkin-") as folder:
        part = Path(folder, "part")

        def save(response: httpx.Response) -> list[str]:
            if not response.headers.get("Content-Type", "").startswith(_MEDIA[kind]):
                raise UnexpectedAnswer(f"The answer of {transport.url} is not an export.", response.status_code)
            with part.open("wb") as output:
                output.writelines(response.iter_bytes())
            return str(response.headers.get("Radkin-Notices", "")).replace(",", " ").split()

        codes = transport.send(replace(call, query={"format": kind}), save)
        notices.warn(
            Notice(code=code, text=f"The export is marked “{code}”. Its column `notices` says why.")
            for code in codes
            if code not in {notice.code for notice in told}
        )
        part.replace(path)
    return path
