"""Small invented research sets."""

import gzip
import io
import zipfile

import nibabel
import numpy as np
from PIL import Image

from radkin.output.ingest_progress import ingest_paths
from schemas.settings import Source
from stores.ledger.monitoring import quarantine
from tests.feed import picture, status, table


def png(seed, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(picture(seed)).save(file, kind)
    return file.getvalue()


def phantom(seed=0):
    """A CT in RAS order: a body in air, with a bright ball at the patient's left, in front and towards the head."""
    x, y, z = np.mgrid[:64, :56, :40]
    body = ((x - 32) / 28) ** 2 + ((y - 28) / 22) ** 2 < 1
    cx, cy = np.random.default_rng(seed).uniform(24, 44, 2) * (1, 0.7)
    volume = np.where(body, 30 + 120 * np.exp(-((x - cx) ** 2 + (y - cy) ** 2) / (20 + 30 * seed + z)), -1000)
    volume[(x - 16) ** 2 + (y - 36) ** 2 + (z - 30) ** 2 < 25] = 900
    return volume.astype(np.int16)


def nifti(voxels, affine=None, kind=nibabel.Nifti1Image):
    return gzip.compress(kind(voxels, np.eye(4) if affine is None else affine).to_bytes(), 1, mtime=0)


def line(path, patient="1", study="s1", text="Small left pleural effusion.", **columns):
    return {"image_path": path, "report_text": text, "patient_id": patient, "study_id": study, **columns}


def write(folder, files):
    """A list stands for a CSV of those rows."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(table(*content) if isinstance(content, list) else content)
    return folder


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, table(*content) if isinstance(content, list) else content)
    return file.getvalue()


def take_in(site, *paths):
    return ingest_paths(site, paths, Source(name="test"))


def counts(site):
    now = status(site)
    return np.array([now.paired, now.images_only, now.reports_only, now.quarantined])


def reasons(site):
    with site.ledger.read() as db:
        return [each.reason for each in quarantine.entries(db)]
