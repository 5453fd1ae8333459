"""Every operation of the OpenAPI schema, called by those who must learn nothing from it.

Requests are made from the schema, so a new route is covered without a word here. Each is sent twice: about a study of
another department, and about one that never was. The two answers must be alike.
"""

import json
import re
from dataclasses import replace
from typing import NamedTuple

import pytest

from schemas.api.access import Caller, Role
from services.access import tokens
from tests.feed import ADMIN, dicom, ingest, row, studies_of
from tests.search_api.callers import NO_STUDY, READER, bearer, client_of, token_of
from tests.search_api.requests import QUERY, Requests

OPEN = {"/healthz", "/readyz", "/metrics"}
TELLTALE = "empyema"
UNKNOWN = {"study_id": NO_STUDY, "image_id": "0" * 32, "patient_id": "P-" + "A" * 16, "accession": "ACC0000"}
OUTSIDERS = replace(READER, reidentify=True), Caller("nowhere", Role.READER), Caller("pacs", Role.INGEST)


@pytest.fixture(scope="module")
def archive(open_site):
    with open_site() as site:
        hidden = row(text=f"Loculated {QUERY}, likely {TELLTALE}.", department="neuro")
        ingest(site, dicom(), hidden, row("ACC2002", "MRN6002", f"Small {QUERY}."))
        (study,) = studies_of(site, "ACC1001")
        image_id = study.images[0].url.rpartition("/")[2]
        ids = {"study_id": study.study_id, "image_id": image_id, "patient_id": study.patient_id, "accession": "ACC1001"}
        yield site, client_of(site), ids


class Answer(NamedTuple):
    path: str
    call: str
    status: int
    text: str
    is_image: bool
    gist: str
    """The text, less what the caller knew: the ids in question, the ids of what it has made, its name and the time."""


def walk(client, ids, headers):
    document, made, own = client.get("/openapi.json").json(), {}, dict(ids)
    requests = Requests(document, ids)
    operations = [(method.upper(), path) for path, methods in document["paths"].items() for method in methods]
    for method, path in sorted(operations, key=lambda each: (each[0] == "DELETE") * (1000 - len(each[1]))):
        for request in requests.of(path, document["paths"][path][method.lower()], made):
            answer = client.request(method, **request | {"headers": request.get("headers", {}) | headers})
            if answer.status_code == 201 and (new := answer.json().get("id")):
                made[path], own[f"made {len(own)}"] = new, new
            gist = re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+|walker \w+ \d", "", answer.text)
            for name, value in own.items():
                gist = gist.replace(value, name) if isinstance(value, str) else gist
            call = f"{method} {path} {json.dumps(request.get('json'))}"
            is_image = answer.content.startswith(b"\x89PNG") or answer.content[128:132] == b"DICM"
            yield Answer(path, call, answer.status_code, answer.text, is_image, gist)


def test_without_a_valid_token_every_route_answers_401(archive):
    site, client, ids = archive
    revoked = token_of(site, Caller("gone", Role.ADMIN, reidentify=True))
    tokens.revoke(site, ADMIN, "gone")
    for headers in ({}, bearer(revoked), bearer(token_of(site, ADMIN, days=-1))):
        for answer in walk(client, ids, headers):
            assert answer.path in OPEN or answer.status == 401, answer.call
            assert not [value for value in (*ids.values(), TELLTALE, "neuro") if value in answer.text], answer.call


@pytest.mark.parametrize("caller", OUTSIDERS, ids=lambda caller: caller.name)
def test_another_departments_study_cannot_be_told_from_none(archive, caller):
    site, client, ids = archive
    # Two names, so that what one walk has saved is not listed in the other.
    real, unreal = (
        list(walk(client, about, bearer(token_of(site, replace(caller, name=f"walker {caller.name} {number}")))))
        for number, about in enumerate((ids, UNKNOWN))
    )
    for answer, twin in zip(real, unreal, strict=True):
        assert not [value for value in (*ids.values(), TELLTALE) if value in twin.text], answer.call
        assert not (TELLTALE in answer.text or answer.is_image), answer.call
        if answer.path not in OPEN:
            assert answer.status < 500, answer.call
            assert (answer.status, answer.gist) == (twin.status, twin.gist), answer.call
        if caller.role is Role.INGEST and answer.path.startswith("/v1/"):
            assert answer.status == 403, answer.call


def test_the_same_walk_shows_the_study_to_its_own_department(archive):
    """Without this, requests that are all malformed would pass the tests above."""
    site, client, ids = archive
    answers = list(walk(client, ids, bearer(token_of(site, Caller("owner", Role.READER, ("neuro",), reidentify=True)))))
    assert {answer.path for answer in answers if answer.status != 422} == {answer.path for answer in answers}
    telling = {each.path for each in answers if each.status == 200 and (ids["study_id"] in each.text or each.is_image)}
    assert telling >= {"/v1/search", "/v1/search/image", "/v1/pseudonyms", "/v1/studies/{study_id}/images/{image_id}"}
