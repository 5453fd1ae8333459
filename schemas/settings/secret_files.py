"""`RADKIN_X_FILE` names a file that holds the secret setting `x`, as Docker and Kubernetes mount them."""

import os
from pathlib import Path
from typing import Any, get_args

from pydantic import SecretStr
from pydantic_settings import BaseSettings

from schemas.errors import Misconfigured


def from_secret_files(settings: type[BaseSettings]) -> dict[str, Any]:
    found = {}
    for name, field in settings.model_fields.items():
        variable = f"RADKIN_{name.upper()}"
        is_secret = SecretStr in (field.annotation, *get_args(field.annotation))
        # `secret_file` is a setting of its own, because a new site may write that file.
        if is_secret and f"{name}_file" not in settings.model_fields and (path := os.environ.get(f"{variable}_FILE")):
            if os.environ.get(variable):
                raise Misconfigured(f"Set {variable} or {variable}_FILE, not both.")
            try:
                found[name] = Path(path).read_text("utf-8").strip()
            except (OSError, UnicodeDecodeError):
                raise Misconfigured(f"{variable}_FILE names {path}, which is not a readable text file.") from None
    return found
