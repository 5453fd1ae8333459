"""Files on disk, which Radkin reads and never moves, changes or deletes."""

import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ingest import formats
from ingest.intake import Arrival, Origin, accept, item_id
from ingest.site import Site
from schemas.errors import Outage
from schemas.settings import INBOX, Folder, Source
from stores.ledger import items, jobs
from stores.ledger.database import chunks
from stores.ledger.items import SeenFile, State
from stores.ledger.jobs import Job, Kind

_HEAD_BYTES = 4096
_BATCH_FILES, _BATCH_BYTES = 200, 64 * 2**20
MAX_BACKLOG = 5000
"""Taking in files waits while this many are unread, so that the spool does not become a copy of the archive."""


@dataclass(frozen=True, repr=False)
class File:
    path: Path
    size: int
    modified_ns: int
    changed_at: float

    @classmethod
    def at(cls, path: Path, status: os.stat_result) -> "File":
        return cls(path, status.st_size, status.st_mtime_ns, status.st_ctime)

    @property
    def signature(self) -> str:
        return f"{self.size}/{self.modified_ns}/{self.changed_at}"


def walk(root: Path, home: Path) -> Iterator[File]:
    """The regular files at or below a path, each folder once, and of Radkin's own home only the inbox.

    A folder that cannot be listed is given as a file, so that reading it fails and says why.
    """
    try:
        status = root.stat()
    except OSError:
        return
    visited: set[tuple[int, int]] = set()
    todo = [(root, status)]
    while todo:
        path, status = todo.pop()
        if stat.S_ISREG(status.st_mode):
            yield File.at(path, status)
        elif stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in visited:
            visited.add((status.st_dev, status.st_ino))
            try:
                names = [INBOX] if path.samefile(home) else sorted(os.listdir(path), reverse=True)  # noqa: PTH208
            except OSError:
                yield File.at(path, status)
                continue
            for name in names:
                with suppress(OSError):
                    todo.append((path / name, (path / name).stat()))


def _arrival(site: Site, file: File, source: Source) -> Arrival:
    origin = Origin(os.fsencode(file.path).decode(errors="replace"), source)

    def without_content(state: State, reason: str) -> Arrival:
        return Arrival(_stand_in(file), replace(origin, unread=True), state, reason)

    try:
        with file.path.open("rb") as stream:
            if not formats.is_input(stream.read(_HEAD_BYTES), file.path.name):
                return without_content(State.SKIPPED, "It is not a kind of file that Radkin reads.")
            if file.size > (limit := site.settings.max_file_bytes):
                return without_content(State.QUARANTINED, f"It has {file.size:,} bytes; max_file_bytes is {limit:,}.")
            stream.seek(0)
            return Arrival(stream.read(file.size), origin)
    except OSError as error:
        return without_content(State.QUARANTINED, f"It cannot be opened: {error.strerror}.")


def _stand_in(file: File) -> bytes:
    """What an item is known by when its file was not read."""
    return b"\0unread\0" + os.fsencode(file.path)


def _path_key(site: Site, file: File) -> str:
    return site.vault.key("path", os.fsencode(file.path))


def _batches(files: Iterable[File]) -> Iterator[list[File]]:
    batch: list[File] = []
    for file in files:
        batch.append(file)
        if len(batch) == _BATCH_FILES or sum(each.size for each in batch) >= _BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def take(site: Site, files: Iterable[File], source: Source, *, again: bool = False) -> Iterator[list[str]]:
    """Accept files, and give their item ids batch by batch."""
    for batch in _batches(files):
        arrivals = [_arrival(site, file, source) for file in batch]
        ids = accept(site, arrivals, again=again)
        _remember(site, batch, arrivals, ids)
        yield ids


def _remember(site: Site, files: Sequence[File], arrivals: Sequence[Arrival], ids: Sequence[str]) -> None:
    """Note what each path held. What was refused of a half-written or unreadable file is forgotten once it is whole."""
    keys = [_path_key(site, file) for file in files]
    with site.ledger.read() as db:
        seen = items.seen_files(db, keys)
        earlier = items.get(db, {file.item_id for file in seen.values()} - set(ids))
    outgrown = [
        before.id
        for key, file, arrival in zip(keys, files, arrivals, strict=True)
        if key in seen and (before := earlier.get(seen[key].item_id))
        if before.id in (item_id(site, arrival.content[: before.size]), item_id(site, _stand_in(file)))
    ]
    with site.ledger.write() as db:
        items.forget_refusals(db, outgrown)
        items.note_files(db, [SeenFile(k, file.signature, i) for k, file, i in zip(keys, files, ids, strict=True)])


def _changed(site: Site, folder: Folder) -> Iterator[File]:
    """The files that are new or changed, and that nothing has written to for `settle_seconds`."""
    for chunk in chunks(walk(folder.path, site.settings.home)):
        keyed = {_path_key(site, file): file for file in chunk}
        with site.ledger.read() as db:
            seen = items.seen_files(db, list(keyed))
        for key, file in keyed.items():
            # A share's clock may run ahead of this one.
            settled = abs(time.time() - file.changed_at) >= site.settings.settle_seconds
            if settled and (key not in seen or seen[key].signature != file.signature):
                yield file
        if site.stopping.is_set():
            return


def has_room(site: Site) -> bool:
    with site.ledger.read() as db:
        backlog = jobs.backlog(db)
    return backlog[Kind.READ] + backlog[Kind.DERIVE] < MAX_BACKLOG


def scan(site: Site, leased: Sequence[Job]) -> None:
    """Take in what is new in a folder. A watched one is then looked at again, for at most a tenth of the time."""
    (job,) = leased
    folder = next((folder for folder in site.settings.all_folders if folder.name == job.subject), None)
    began = time.monotonic()
    if folder and not os.access(folder.path, os.R_OK):
        raise Outage(f"The folder of source '{folder.name}' cannot be reached.")
    took_any = False
    for _ in take(site, _changed(site, folder), folder) if folder else ():
        took_any = True
        while not has_room(site) and not site.stopping.wait(1):
            pass
        if site.stopping.is_set():
            break
    if site.stopping.is_set():
        return
    rest = site.settings.poll_seconds + (0 if took_any else 9 * (time.monotonic() - began))
    with site.ledger.write() as db:
        if jobs.finish(db, job) and folder and folder.watch:
            jobs.enqueue(db, Kind.SCAN, [folder.name], delay=rest)
