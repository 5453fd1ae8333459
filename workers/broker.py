"""Kombu's filesystem transport, for the embedded size."""

import time
import uuid
from pathlib import Path
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps


class Channel(filesystem.Channel):  # type: ignore[misc]
    def _put(self, queue: str, payload: Any, **_: Any) -> None:
        """Kombu writes a message in place, where a worker can pick it up empty and stop on it. Publish it whole."""
        draft = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4()}")
        try:
            draft.write_text(dumps(payload))
            draft.rename(f"{draft}.{queue}.msg")
        finally:
            draft.unlink(missing_ok=True)


class Transport(filesystem.Transport):  # type: ignore[misc]
    Channel = Channel


def filesystem_broker(folder: Path) -> dict[str, Any]:
    """Celery's settings for a broker in this folder."""
    (folder / "messages").mkdir(parents=True, exist_ok=True)
    options = dict.fromkeys(("data_folder_in", "data_folder_out"), str(folder / "messages"))
    return {
        "broker_url": "filesystem://localhost",
        "broker_transport": f"{__name__}:Transport",
        "broker_transport_options": {**options, "control_folder": str(folder / "control"), "polling_interval": 0.1},
    }
