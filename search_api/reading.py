"""Opening a study or one of its images, within scope and audited."""

from ingest.dicom.stamp import load
from ingest.pixels.render import preview_png
from ingest.readings import reading_of
from ingest.site import Site
from schemas.access import Caller
from schemas.errors import NotFound
from schemas.search import StudyView
from search_api import hits
from search_api.access import audit, visible_study

PREVIEW_PIXELS = 320


def study(site: Site, caller: Caller, study_id: str) -> StudyView:
    with site.ledger.read() as db:
        row = visible_study(site, db, caller, study_id)
    audit(site, caller, "read", [row.id])
    return hits.view(row.study, reading_of(site, row).findings)


def image(site: Site, caller: Caller, study_id: str, image_id: str, longest_side: int | None = None) -> bytes:
    with site.ledger.read() as db:
        row = visible_study(site, db, caller, study_id)
    key_image = next((each for each in row.study.images if each.id == image_id), None)
    if key_image is None:
        raise NotFound("There is no such image.")
    audit(site, caller, "image", [row.id])
    return preview_png(load(site.objects.get(key_image.object_key)), longest_side)
