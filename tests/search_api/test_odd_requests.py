"""No request gets a 500, or an answer that the OpenAPI schema does not describe.

RADKIN_TEST_FUZZ=50 makes schemathesis's run a long one: every phase, that many examples an operation, both sizes.
"""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from schemas.api.access import Caller, Role
from tests.feed import ADMIN, dicom, ingest, row, studies_of
from tests.search_api.callers import READER, bearer, client_of, token_of
from tests.search_api.requests import QUERY, Requests
from tests.search_api.web.browsing import served

LONG = os.environ.get("RADKIN_TEST_FUZZ")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
CALLERS = replace(READER, reidentify=True), replace(ADMIN, reidentify=True), Caller("pacs", Role.INGEST)
ODD = {
    "string": ["a\0b", "a\ud800b", "\"\\'%|\n\uffff"],
    "integer": [2**63, -(2**63) - 1, 10**9],
    "number": [float("nan"), 1e-320, 0.9999999999999999],
    "date": ["0001-01-01", "9999-12-31", -1e18],
}
ODD_IN_URL = ("a%00b", "%ED%A0%80", "9" * 30)
ODD_BODIES = (b"[" * 100_000, b"\xff\xfe{", b"9" * 5000)
WHOLE_IMAGE = {"x": 0, "y": 0, "width": 1, "height": 1}


@contextmanager
def archive(site):
    """Yields the server's URL, and the ids of things that exist."""
    ingest(site, dicom(), row(), row("ACC2002", "MRN6002", "Hepatic cyst.", department="liver"))
    (study,) = studies_of(site, "ACC1001")
    ids = {"study_id": study.study_id, "image_id": study.images[0].url.rpartition("/")[2], "accession": "ACC1001"}
    with served(site) as url:
        yield url, ids


@pytest.mark.long
def test_schemathesis_finds_nothing(size, new_site, tmp_path):
    if size and not LONG:
        pytest.skip("RADKIN_TEST_FUZZ is not set")
    site = new_site(**size, listeners=[{"name": "web", "kind": "http"}], requests_per_minute=10**6)
    with archive(site) as (url, ids):
        for caller in CALLERS:
            headers = bearer(token_of(site, caller))
            made = httpx.post(f"{url}/v1/collections", json={"name": "own"}, headers=headers, trust_env=False).json()
            known = ids | {"like": ids["study_id"], "collection_id": made.get("id", "none")}
            environment = os.environ | {
                "SCHEMATHESIS_HOOKS": "tests.search_api.fuzzing_hooks",
                "RADKIN_TEST_IDS": json.dumps(known),
                "PYTHONPATH": str(Path(__file__).parents[2]),
                "NO_PROXY": "*",
            }
            command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json", "--checks", CHECKS]
            command += ["--header", f"Authorization: {headers['Authorization']}", "--warnings", "off", "--no-shrink"]
            command += ["--seed", "8", "--generation-database", "none", "--suppress-health-check", "all"]
            command += ["--request-timeout", "60"]
            command += ["--max-examples", LONG] if LONG else ["--max-examples", "2", "--phases", "fuzzing"]
            command += ["--include-tag", "feeds"] if caller.role is Role.INGEST else []
            run = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=False)
            print(caller.role, run.stdout[run.stdout.find("SUMMARY") :])
            assert run.returncode == 0, run.stdout + run.stderr


def odd_fields(requests, schema, at=()):
    """Each place in a body, with each odd value of its type. Schemathesis sends no lone surrogate, and no NaN."""
    schema = requests.resolved(schema)
    if schema.get("type") == "array":
        yield from odd_fields(requests, schema["items"], (*at, 0))
    elif "properties" in schema:
        yield (*at, "a\ud800\0"), 1
        for name, field in schema["properties"].items():
            yield from odd_fields(requests, field, (*at, name))
    else:
        yield from ((at, odd) for odd in ODD.get(schema.get("format")) or ODD.get(schema.get("type"), ()))


def put(body, at, value):
    if not at:
        return value
    if at[0] == 0:
        return [put(body and body[0], at[1:], value)]
    body = body or (WHOLE_IMAGE if at[0] in WHOLE_IMAGE else {})
    return body | {at[0]: put(body.get(at[0]), at[1:], value)}


def odd_requests(requests, path, operation, made, ids):
    """Each is sound but for one value, so that the value gets as far as it can."""
    sound = requests.of(path, operation, made)[0]
    for parameter in operation.get("parameters", ()):
        for odd in ODD_IN_URL:
            parts = zip(path.split("/"), sound["url"].split("/"), strict=True)
            url = "/".join(odd if part == f"{{{parameter['name']}}}" else given for part, given in parts)
            yield sound | {"url": f"{url}?{parameter['name']}={odd}", "params": None}
    if "json" in sound:
        asking = {"text": QUERY, "like": ids["study_id"]}
        body = {
            "/v1/search": asking,
            "/v1/export": {},
            "/v1/saved-searches": {"name": "kept", "search": {"filters": {"findings": {"present": [QUERY]}}}},
            "/v1/gold": [asking | {"expected": [ids["study_id"]]}],
        }.get(path, sound["json"])
        fields = odd_fields(requests, operation["requestBody"]["content"]["application/json"]["schema"])
        for content in (*(json.dumps(put(body, at, odd)) for at, odd in fields), *ODD_BODIES):
            yield {"url": sound["url"], "content": content, "headers": {"Content-Type": "application/json"}}


@pytest.mark.long
def test_an_odd_value_in_any_field_gets_an_answer_that_the_schema_describes(any_site):
    headers = bearer(token_of(any_site, CALLERS[1]))
    with archive(any_site) as (url, ids), httpx.Client(base_url=url, headers=headers, trust_env=False) as client:
        client.timeout = 60
        document, statuses = client.get("/openapi.json").json(), set()
        requests = Requests(document, ids)
        made = {"/v1/collections": client.post("/v1/collections", json={"name": "own"}).json()["id"]}
        client.post(f"/v1/collections/{made['/v1/collections']}/studies", json={"study_ids": [ids["study_id"]]})
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                for request in odd_requests(requests, path, operation, made, ids):
                    statuses.add(status := client.request(method, **request).status_code)
                    assert status < 500, ascii(request)[:500]
                    assert str(status) in operation["responses"], ascii(request)[:500]
        assert statuses >= {200, 201, 204, 400, 404, 422}
        for listing in ("collections", "saved-searches", "gold"):
            assert client.get(f"/v1/{listing}").json()


def test_text_that_outgrows_its_limit_when_masked_is_refused_and_spoils_no_list(site):
    client, text = client_of(site, ADMIN), "Dr Li saw an effusion. " * 869
    for path, body in {
        "/v1/collections": {"name": "long", "about": text[:4000]},
        "/v1/saved-searches": {"name": "long", "search": {"text": text}},
        "/v1/gold/offers": {"text": text, "study_id": "S-1", "right": True},
    }.items():
        assert "identifiers masked" in client.post(path, json=body).json()["detail"][0]["msg"]
    assert client.get("/v1/collections").json() == []
