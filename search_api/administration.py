"""What only an admin may ask."""

from collections import defaultdict
from collections.abc import Sequence

from ingest.filing import accession_key
from ingest.intake import Origin
from ingest.site import Site
from schemas.access import Caller
from schemas.admin import LookupResponse, Review, Status
from schemas.errors import NotFound
from schemas.selection import Selection
from search_api.access import audit, require_admin
from stores.ledger import items, records, review, studies, summary


def status(site: Site, caller: Caller) -> Status:
    require_admin(caller)
    with site.ledger.read() as db:
        return summary.status(db)


def waiting_for_review(site: Site, caller: Caller, limit: int) -> Review:
    require_admin(caller)
    with site.ledger.read() as db:
        return Review(quarantine=review.quarantine(db, limit), conflicts=review.open_conflicts(db, limit))


def lookup(site: Site, caller: Caller, accessions: Sequence[str]) -> LookupResponse:
    """The studies of each accession number, under whatever issuer."""
    require_admin(caller)
    keys = {accession: accession_key(site.vault, accession) for accession in accessions}
    with site.ledger.read() as db:
        key_of = {record.id: record.accession_key for record in records.with_accessions(db, set(keys.values()))}
        links = records.links_of(db, key_of)
        valid = studies.among(db, {study_id for _, study_id in links}, Selection())
    found = defaultdict(set)
    for record_id, study_id in links:
        if study_id in valid:
            found[key_of[record_id]].add(study_id)
    audit(site, caller, "lookup", sorted(valid), {"accessions": len(keys)})
    return LookupResponse(studies={accession: sorted(found[key]) for accession, key in keys.items()})


def origin(site: Site, caller: Caller, item_id: str) -> str:
    """The path or sender of an item, which may identify a patient."""
    require_admin(caller)
    with site.ledger.read() as db:
        item = items.get(db, [item_id]).get(item_id)
    if item is None:
        raise NotFound("There is no such item.")
    audit(site, caller, "origin", [], {"item": item_id})
    return site.vault.unseal(Origin, item.sealed).name
