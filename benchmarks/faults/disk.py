"""A small file system of the drill's own, which can really be filled."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def small_disk(folder: Path) -> Iterator[None]:
    """Where this user may not mount a tmpfs, the folder stays a plain one, and is never filled."""
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m,mode=755", "drill", folder], capture_output=True)
    try:
        yield
    finally:
        if folder.is_mount():
            subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder: Path) -> None:
    """Take whatever is free."""
    with (folder / "filler").open("ab") as filler, suppress(OSError):
        while free := shutil.disk_usage(folder).free:
            os.posix_fallocate(filler.fileno(), os.fstat(filler.fileno()).st_size, max(free // 2, 4096))


def free(folder: Path) -> None:
    (folder / "filler").unlink()
