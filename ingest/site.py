"""A site's stores and tools, each opened when it is first needed, so that `radkin status` loads no model."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar

from schemas.errors import Misconfigured
from schemas.model import ImageSpec, TextSpec
from schemas.settings import INBOX, Settings
from stores.ledger import Ledger, jobs
from stores.objects import open_objects
from stores.vault import Vault

if TYPE_CHECKING:
    from encoders.language import Language
    from encoders.towers import ImageTower, TextTower
    from ingest.pixels.decoder import Decoder
    from stores.index.milvus import Index
    from stores.ledger.versions import Version

T = TypeVar("T")


def prepare_home(settings: Settings) -> None:
    try:
        (settings.home / INBOX).mkdir(parents=True, exist_ok=True)
        if settings.home.stat().st_mode & 0o077:
            settings.home.chmod(0o700)
    except OSError as error:
        raise Misconfigured(f"RADKIN_HOME ({settings.home}) must be a folder of this user: {error.strerror}.") from None


class Site:
    def __init__(self, settings: Settings) -> None:
        prepare_home(settings)
        self.settings = settings
        url = settings.database_url
        self.ledger = Ledger(url.get_secret_value() if url else settings.home / "ledger.sqlite")
        self.ledger.migrate()
        self.vault = Vault(settings, self.ledger)
        self.objects = open_objects(settings)
        self.stopping = threading.Event()
        """Set when the process should end; long loops look at it."""
        self._opened: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def _once(self, key: Hashable, open_it: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._opened:
                self._opened[key] = open_it()
        opened: T = self._opened[key]
        return opened

    @property
    def index(self) -> "Index":
        from stores.index.lite import LiteServer
        from stores.index.milvus import Index

        def connect() -> Index:
            server = self.settings.milvus_uri or LiteServer(self.settings.home / "milvus")
            return Index(server, self.settings.milvus_token.get_secret_value(), self.ask_to_reconcile)

        return self._once("index", connect)

    @property
    def language(self) -> "Language":
        from encoders.language import load_language

        return self._once("language", lambda: load_language(self.settings.lexicons))

    @property
    def decoder(self) -> "Decoder":
        from ingest.pixels.decoder import Decoder

        return self._once("decoder", Decoder)

    def text_tower(self, spec: TextSpec) -> "TextTower":
        from encoders.towers import TextTower

        return self._once(spec, lambda: TextTower(spec, self.settings.device))

    def image_tower(self, spec: ImageSpec) -> "ImageTower":
        from encoders.towers import ImageTower

        return self._once(spec, lambda: ImageTower(spec, self.settings.device))

    def live_version(self) -> "Version":
        """The index version that searches use. A new site's first one is made from the `model` setting."""
        from stores.ledger import versions

        with self.ledger.read() as db:
            if version := versions.live(db):
                return version
        from encoders.presets import preset
        from encoders.towers import pinned

        spec = preset(self.settings.model)
        spec = replace(spec, text=pinned(spec.text), image=pinned(spec.image))
        with self.ledger.write() as db:
            versions.add_first(db, spec)
        return self.live_version()

    def ask_to_reconcile(self) -> None:
        with self.ledger.write() as db:
            jobs.enqueue(db, jobs.Kind.RECONCILE, ["index"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self.stopping.set()
        for name in ("decoder", "index"):
            if name in self._opened:
                self._opened[name].close()
        self.ledger.close()
