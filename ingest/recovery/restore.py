"""Restoring a backup into an empty site of either size. The index is then rebuilt from the ledger."""

import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import Connection

from ingest.recovery.folder import LEDGER, Manifest, explaining_disk_errors, listed, read_manifest, read_object, verify
from ingest.site import prepare_home
from schemas.errors import Misconfigured, NotFound
from schemas.settings import Settings
from stores.index.milvus import Index
from stores.keyring import Keyring, site_secret
from stores.ledger import Ledger, jobs, rollout
from stores.ledger.copying import copy_ledger, is_unused
from stores.ledger.database import chunks
from stores.objects import Objects, open_objects

_MARK = "restoring"
"""An object that names the backup whose restore has begun, so that the same one can be tried again."""


def _require_idle_and_unused(db: Connection) -> None:
    if not is_unused(db):
        raise Misconfigured("This site is in use, and a restore needs an empty one: give it a new home and database.")
    if jobs.served_queues(db) or rollout.warmth(db):
        raise Misconfigured("Stop Radkin's services before a restore. If you just have, wait a few seconds.")


def _require_empty_index(settings: Settings) -> None:
    if settings.milvus_uri or (settings.home / "milvus").exists():
        with closing(Index(settings, lambda: None)) as index:
            if not index.is_empty():
                raise Misconfigured("Milvus holds another site's index, and a restore needs an empty one.")


def _begin(objects: Objects, mark: bytes) -> None:
    if objects.is_empty():
        objects.put(_MARK, mark)
        return
    with suppress(NotFound):
        if objects.get(_MARK) == mark:
            return
    raise Misconfigured("The object store holds another site's data, and a restore needs an empty one.")


def _put_objects(objects: Objects, folder: Path) -> None:
    def put(entry: tuple[str, str]) -> None:
        # An earlier try may have left part of it.
        objects.delete(entry[0])
        objects.put(entry[0], read_object(folder, *entry))

    with ThreadPoolExecutor(8) as threads:
        for chunk in chunks(listed(folder)):
            list(threads.map(put, chunk))


def _restore_from(settings: Settings, source: Ledger, folder: Path, mark: bytes, say: Callable[[str], None]) -> None:
    url, objects = settings.database_url, open_objects(settings)
    with closing(Ledger(url.get_secret_value() if url else settings.home / "ledger.sqlite")) as target:
        target.migrate()
        with target.read() as db:
            _require_idle_and_unused(db)
        _require_empty_index(settings)
        say("Verifying the objects.")
        for key, checksum in listed(folder):
            read_object(folder, key, checksum)
        _begin(objects, mark)
        say("Copying the objects.")
        _put_objects(objects, folder)
        say("Copying the ledger.")
        with source.read() as backed_up, target.write() as db:
            _require_idle_and_unused(db)
            copy_ledger(backed_up, db)
            jobs.enqueue(db, jobs.Kind.DISCARD, [_MARK])
            jobs.enqueue(db, jobs.Kind.RECONCILE, ["index"])


@explaining_disk_errors()
def restore(settings: Settings, folder: Path, on_step: Callable[[str], None]) -> Manifest:
    """The ledger comes last, in one transaction with the job that rebuilds the index."""
    manifest = read_manifest(folder)
    prepare_home(settings)
    secret = site_secret(settings)
    # The backup may be read-only, and may need migrating, so its ledger is opened as a copy.
    with tempfile.TemporaryDirectory(prefix="restoring-", dir=settings.home) as scratch:
        verify(folder / LEDGER, manifest.ledger_sha256)
        with closing(Ledger(Path(shutil.copyfile(folder / LEDGER, Path(scratch, LEDGER))))) as source:
            source.migrate()
            Keyring(secret, source).load()
            _restore_from(settings, source, folder, manifest.ledger_sha256.encode(), on_step)
    return manifest
