"""A search from request to audited answer. The API and the command line both call this."""

import io
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from PIL import Image

from ingest.scrub import Scrubber
from ingest.site import Site
from schemas.access import Caller
from schemas.errors import BadQuery, RadkinError, Refuse
from schemas.search import MAX_QUERY_CHARACTERS, MAX_RANKED, Match, SearchRequest, SearchResponse
from schemas.selection import Selection
from search_api import hits
from search_api.access import audit, scope, visible_study
from search_api.filters import selection_of
from search_api.fusion import one_per_patient
from search_api.planning import Probe, rank
from search_api.retrieval import Retriever
from stores.ledger import studies, versions
from stores.ledger.studies import StudyRow
from stores.ledger.versions import Version
from stores.metrics import SEARCHES

MAX_QUERY_PICTURES = 12
NOTHING = "No study matches. Try fewer conditions, other words or wider filters."


def search(site: Site, caller: Caller, request: SearchRequest, files: Sequence[bytes] = ()) -> SearchResponse:
    """`files` are the query's images: DICOM, PNG or JPEG."""
    kinds = {"text": request.text, "image": files, "like": request.like}
    kind, outcome, began = (
        "+".join(name for name, given in kinds.items() if given) or "cohort",
        "error",
        time.monotonic(),
    )
    try:
        if request.text is None and not files and not request.like:
            response = _cohort(site, caller, request)
        else:
            response = _ranked(site, caller, request, files)
        asked = request.model_dump(mode="json", exclude_defaults=True) | ({"images": len(files)} if files else {})
        if request.text:
            asked["text"] = Scrubber().scrub(request.text)
        audit(site, caller, "search", [hit.study_id for hit in response.hits], asked)
        outcome = "ok"
        return response if response.hits or request.offset else response.model_copy(update={"note": NOTHING})
    except RadkinError as error:
        outcome = type(error).__name__
        raise
    finally:
        SEARCHES.labels(kind, outcome).observe(time.monotonic() - began)


def _cohort(site: Site, caller: Caller, request: SearchRequest) -> SearchResponse:
    by_patient = bool(request.one_per_patient)
    with site.ledger.read() as db:
        selection = selection_of(site, db, request.filters, scope(site, caller))
        if not (selection.findings or selection.except_findings or selection.patient_id):
            raise BadQuery("text", "Give text, an image or `like`; or filter by findings or by patient.")
        ids = studies.page(db, selection, request.offset, request.limit, by_patient)
        rows, total = studies.get(db, ids), studies.count(db, selection, by_patient)
    return SearchResponse(hits=[hits.hit(rows[study_id].study) for study_id in ids], total=total)


def _ranked(site: Site, caller: Caller, request: SearchRequest, files: Sequence[bytes]) -> SearchResponse:
    if (wanted := request.offset + request.limit) > MAX_RANKED:
        raise BadQuery("offset", f"A ranked search ends after {MAX_RANKED} hits. A cohort can be paged to its end.")
    version, granted = site.live_version(), scope(site, caller)
    query = (
        None if request.text is None or (files and not request.text.strip()) else site.language.read_query(request.text)
    )
    with site.ledger.read() as db:
        selection = selection_of(site, db, request.filters, granted)
        like = visible_study(site, db, caller, request.like) if request.like else None
    probes = [*_of_files(site, version, files), *(_of_study(site, version, like) if like else ())]
    if query:
        probes.insert(0, Probe("reports", [site.text_tower(version.spec.text).encode_query(request.text or "")], query))
    by_patient = not selection.patient_id if request.one_per_patient is None else request.one_per_patient
    deadline = time.monotonic() + site.settings.search_seconds
    retriever = Retriever(site, version, _without(selection, like), wanted, by_patient, deadline)
    match = request.match or _default_match(request, files)
    if like and not query and not files and match != "both":
        # A study's own side says more of it than the way round through its other side.
        probes = [probe for probe in probes if probe.side == match] or probes
    ranking = rank(retriever, granted, probes, match)
    page = (one_per_patient(ranking) if by_patient else ranking)[request.offset : wanted]
    return SearchResponse(
        hits=[hits.hit(retriever.rows[scored.study_id].study, scored) for scored in page],
        understood=list(query.understood) if query else [],
    )


def _without(selection: Selection, like: StudyRow | None) -> Selection:
    return replace(selection, except_studies=(like.id,)) if like else selection


def _default_match(request: SearchRequest, files: Sequence[bytes]) -> Match:
    if request.like or (files and (request.text or "").strip()):
        return "both"
    return "images" if files else "reports"


def _of_files(site: Site, version: Version, files: Sequence[bytes]) -> list[Probe]:
    try:
        spread = files[:: -(-len(files) // MAX_QUERY_PICTURES)] if files else ()
        pictures = [picture for file in spread for picture in site.decoder.query_pictures(file)][:MAX_QUERY_PICTURES]
    except Refuse as refusal:
        raise BadQuery("file", str(refusal)) from None
    return [Probe("images", list(site.image_tower(version.spec.image).encode(pictures)))] if pictures else []


def _of_study(site: Site, version: Version, row: StudyRow) -> list[Probe]:
    with site.ledger.read() as db:
        passages, pictures = (versions.vectors_of(db, version.id, side, row.id) for side in ("reports", "images"))
    probes = [Probe("images", pictures)] if pictures else []
    if passages and (report := row.study.report):
        text = f"{report.section('impression')}\n{report.section('findings')}".strip() or report.text
        with suppress(BadQuery):
            query = replace(site.language.read_query(text[:MAX_QUERY_CHARACTERS]), pasted=True)
            probes.insert(0, Probe("reports", passages[:1], query))
    return probes


def warm_up(site: Site) -> None:
    """Load the towers and collections and use each once, so that no caller waits for that."""
    version = site.live_version()
    retriever = Retriever(site, version, Selection(), 1, False, time.monotonic() + 600)
    text = "nodule 结节"
    dense = site.text_tower(version.spec.text).encode_query(text)
    retriever.by_words(site.language.read_query(text), dense)
    site.index.nearest(version.id, "reports", [{0: 1.0}], Selection(), 1, 600)
    blank = io.BytesIO()
    Image.linear_gradient("L").save(blank, "PNG")
    retriever.by_all("images", _of_files(site, version, [blank.getvalue()])[0].vectors)
