"""What is slow to load and holds no site's data: the towers, the language reader and the decoder."""

import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from schemas.model import ImageSpec, TextSpec

if TYPE_CHECKING:
    from encoders.language import Language
    from encoders.towers import ImageTower, TextTower
    from ingest.pixels.decoder import Decoder

T = TypeVar("T")


class Tools:
    """Each is imported and loaded once, when it is first needed, so that `radkin status` loads none."""

    def __init__(self) -> None:
        self._loaded: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def _once(self, key: Hashable, load: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._loaded:
                self._loaded[key] = load()
            loaded: T = self._loaded[key]
        return loaded

    def language(self, lexicons: tuple[Path, ...]) -> "Language":
        from encoders.language import load_language

        return self._once(lexicons, lambda: load_language(lexicons))

    def decoder(self) -> "Decoder":
        from ingest.pixels.decoder import Decoder

        return self._once("decoder", Decoder)

    def text_tower(self, spec: TextSpec, device: str) -> "TextTower":
        from encoders.towers import TextTower

        return self._once((spec, device), lambda: TextTower(spec, device))

    def image_tower(self, spec: ImageSpec, device: str) -> "ImageTower":
        from encoders.towers import ImageTower

        return self._once((spec, device), lambda: ImageTower(spec, device))

    def close(self) -> None:
        if "decoder" in self._loaded:
            self._loaded["decoder"].close()
