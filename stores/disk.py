"""Files that survive a power cut."""

import os
from pathlib import Path


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _make_folder(folder: Path) -> None:
    if not folder.parent.exists():
        _make_folder(folder.parent)
    folder.mkdir(exist_ok=True)
    sync(folder.parent)


def write_durably(path: Path, data: bytes) -> None:
    """Write a new file for its owner alone, and sync it and each folder entry that leads to it."""
    if not (folder := path.parent).exists():
        _make_folder(folder)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        os.fsync(descriptor)
    except OSError:
        # On a full disk, what was written would keep it full.
        path.unlink()
        raise
    finally:
        os.close(descriptor)
    sync(folder)
