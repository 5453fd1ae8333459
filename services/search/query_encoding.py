"""The parts of a query, encoded as the archive's studies were."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from encoders.language import Language
from ingest.deid.burned_in.decoder import DECODER
from ingest.imaging.frames import read_frame
from ingest.imaging.render import Picture, tower_picture
from runtime.context import Context
from schemas.api.search import MAX_QUERY_CHARACTERS, Region
from schemas.errors import BadFile, BadQuery, RejectedInput
from schemas.records.findings import ParsedQuery
from schemas.records.study import Report
from schemas.vectors import Target, Vector
from stores.ledger.archive.studies import StudyRow
from stores.ledger.index import versions

MAX_QUERY_PICTURES = 12

Upload = bytes | Picture
"""A file, or a picture that has already been made of one."""


@dataclass(frozen=True)
class EncodedQuery:
    """One part of a query, as its tower encoded it: a text, or the pictures of an upload or a stored study."""

    kind: Target
    """What the part is like: `reports` for a text, and `images` for pictures."""
    vectors: Callable[[], Sequence[Vector]]
    """A text is encoded at the first call, so that the sparse search can run meanwhile."""
    query: ParsedQuery | None = None


def of_text(context: Context, version: versions.Version, text: str) -> EncodedQuery:
    query, tower = context.language.read_query(text), context.text_tower(version.spec.text)
    return EncodedQuery("reports", cache(lambda: [tower.encode_query(text)]), query)


def of_pictures(context: Context, version: versions.Version, pictures: Sequence[Picture]) -> EncodedQuery:
    vectors = list(context.image_tower(version.spec.image).encode(pictures))
    return EncodedQuery("images", lambda: vectors)


def _pictures_in(files: Sequence[Upload], index: int) -> list[Picture]:
    try:
        return list(DECODER.query_pictures(file)) if isinstance(file := files[index], bytes) else [file]
    except RejectedInput as refusal:
        raise BadFile(index + 1, len(files), str(refusal)) from None


def uploaded(files: Sequence[Upload]) -> list[Picture]:
    spread = range(0, len(files), math.ceil(len(files) / MAX_QUERY_PICTURES))
    return [picture for index in spread for picture in _pictures_in(files, index)][:MAX_QUERY_PICTURES]


def of_region(
    context: Context, version: versions.Version, region: Region, files: Sequence[Upload], like: StudyRow | None
) -> EncodedQuery:
    if region.image >= len(files or (like.study.images if like else ())):
        raise BadQuery("region.image", "The query has no such image.")
    if like and not files:
        picture = tower_picture(read_frame(context.objects.get(like.study.images[region.image].object_key)))
    else:
        pictures = _pictures_in(files, region.image)[:MAX_QUERY_PICTURES]
        picture = pictures[len(pictures) // 2]
    height, width = picture.shape[:2]
    rows = slice(int(region.y * height), math.ceil((region.y + region.height) * height))
    columns = slice(int(region.x * width), math.ceil((region.x + region.width) * width))
    return of_pictures(context, version, [picture[rows, columns]])


def of_study(context: Context, version: versions.Version, row: StudyRow) -> list[EncodedQuery]:
    """A part for its report and one for its key images, from their stored vectors."""
    with context.ledger.read() as db:
        passages, pictures = (versions.vectors_of(db, version.id, target, row.id) for target in ("reports", "images"))
    parts = [EncodedQuery("images", lambda: pictures)] if pictures else []
    if passages and row.study.report and (query := as_query(context.language, row.study.report)):
        parts.insert(0, EncodedQuery("reports", lambda: passages[:1], query))
    return parts


def as_query(language: Language, report: Report) -> ParsedQuery | None:
    """None for a report with no words to search by."""
    text = f"{report.section('impression')}\n{report.section('findings')}".strip() or report.text
    with suppress(BadQuery):
        return replace(language.read_query(text[:MAX_QUERY_CHARACTERS]), pasted=True)
    return None
