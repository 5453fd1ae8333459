"""The client against the server's OpenAPI schema: what each call sends, and what it expects back."""

import inspect
import re
from datetime import date
from typing import get_args, get_type_hints

import jsonschema_rs
import pytest
from pydantic import TypeAdapter

from radkin_client import Client, client, filters, follow_ups, questionnaires, records
from radkin_client.transport import Transport, plain
from search_api.app import create_app

FINDINGS = {"present": "a", "negated": "b", "not_affirmed": "c", "uncertain": "d", "first_mention": True}
FILTERS = {
    **FINDINGS,
    **dict.fromkeys(("departments", "modalities", "body_parts", "except_studies", "patient_id"), "x"),
    "unknown": "age",
    "growth": {"finding": "nodule", "min_mm": 3},
    "date_from": date(2024, 1, 1),
    "followed_by": {**FINDINGS, "modalities": "CT", "within_months": 3},
    "answers": [{"questionnaire": "q", "question": 1, "values": "yes"}],
}
QUERY = {"like": "s", "match": "both", "limit": 5, "one_per_patient": True, "typed_filters": False}
STUDY = records.Study.model_construct(study_id="s", images=[records.ImageLink.model_construct(url="/i")])
COLLECTION = records.Collection.model_construct(id="c", name="n", version="v")
DESCRIPTION = {"about": "a", "department": None, "tags": ["t"], "teaching": True}
CALLS = [
    ("cohort", [], FILTERS),
    ("search", ["text"], QUERY | FILTERS),
    ("search", [], {"images": b"png", "region": {"x": 0, "y": 0, "width": 1, "height": 1, "image": 0}}),
    ("counts", ["finding"], {"top": 5, **FILTERS}),
    ("study", ["s"], {}),
    ("key_images", [STUDY], {}),
    ("export", ["a.zip", "text"], QUERY),
    ("call", ["GET", "/v1/report-flags"], {"kind": "side"}),
    ("follow_ups.list", ["all"], {"department": "d", "month": "2024-03"}),
    ("follow_ups.summary", ["d"], {}),
    ("follow_ups.close", ["f", "why"], {}),
    ("follow_ups.reopen", ["f"], {}),
    ("collections.list", ["t"], {}),
    ("collections.create", ["n"], DESCRIPTION),
    ("collections.describe", [COLLECTION], DESCRIPTION),
    ("collections.delete", ["c"], {}),
    ("collections.members", ["c", "t"], {}),
    ("collections.add", ["c", ["s"]], {}),
    ("collections.annotate", ["c", "s", "note", ["t"], "v"], {}),
    ("collections.remove", ["c", "s"], {}),
    ("collections.export", ["c", "a.csv"], {}),
    ("questionnaires.list", [], {}),
    (
        "questionnaires.create",
        ["n", ["a?", {"text": "b?", "kind": "choice", "choices": ["x", "y"]}]],
        {"collection_id": "c", "saved_search_id": "s"},
    ),
    ("questionnaires.get", ["q"], {}),
    ("questionnaires.steer", ["q", "start"], {}),
    ("questionnaires.wait", ["q"], {}),
    ("questionnaires.answers", ["q"], {}),
    ("questionnaires.export", ["q", "a.csv"], {}),
    ("questionnaires.delete", ["q"], {}),
]


class Sent(Exception):
    """Stops a call as it would leave, with what it expects: a shape, None for no body, or bytes."""


@pytest.fixture(scope="module")
def api(open_site):
    with open_site() as site:
        return create_app(site).openapi()


@pytest.fixture(scope="module")
def methods():
    with Client("http://127.0.0.1", "unused") as radkin:
        groups = {"": radkin} | {f"{name}.": each for name, each in vars(radkin).items() if name[0] != "_"}
        found = {p + name: m for p, each in groups.items() for name, m in inspect.getmembers(each, inspect.ismethod)}
        yield {name: method for name, method in found.items() if not re.search(r"(^|\.)_|^close$", name)}


def alternatives(schema, document):
    if "$ref" in schema:
        for step in schema["$ref"].split("/")[1:]:
            schema = (document if step in ("components", "$defs") else schema)[step]
    return [one for each in schema["anyOf"] for one in alternatives(each, document)] if "anyOf" in schema else [schema]


def faults(given, api, read, own, where="answer"):
    """Each way in which what the server may give does not fit what the client reads."""
    found, readers = [], alternatives(read, own)
    for giver in alternatives(given, api) if read.keys() & {"type", "anyOf", "$ref"} else ():
        kinds = {giver["type"], giver["type"].replace("integer", "number")}
        reader = next((each for each in readers if each["type"] in kinds), None)
        if reader is None or reader.get("format") not in (None, giver.get("format")) or "enum" in reader:
            found.append(f"{where} may be {giver}")
        elif "items" in reader:
            found += faults(giver["items"], api, reader["items"], own, f"{where}[]")
        elif fields := reader.get("properties"):
            sent = giver["properties"]
            # Of a union, one member that has an optional field is enough.
            known = {name for each in alternatives(given, api) for name in each.get("properties", ())}
            found += [f"{where}.{name} is not in the API" for name in fields.keys() - known]
            needed = set(reader.get("required", ())) - set(giver.get("required", ()))
            found += [f"{where}.{name} may be missing" for name in needed if "default" not in sent.get(name, {})]
            for name in fields.keys() & sent.keys():
                found += faults(sent[name], api, fields[name], own, f"{where}.{name}")
    return found


def validate(value, schema, api):
    jsonschema_rs.validate({**schema, "components": api["components"]}, plain(value))


def test_every_method_is_checked(methods):
    assert methods.keys() == {name for name, *_ in CALLS}


@pytest.mark.parametrize(("name", "arguments", "keywords"), CALLS, ids=[name for name, *_ in CALLS])
def test_a_call_fits_its_operation(api, methods, monkeypatch, tmp_path, name, arguments, keywords):
    def stop(call, expected):
        raise Sent(call, expected)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Transport, "ask", lambda _, call, shape: stop(call, shape))
    monkeypatch.setattr(Transport, "do", lambda _, call: stop(call, None))
    monkeypatch.setattr(Transport, "send", lambda _, call, take: stop(call, bytes))
    with pytest.raises(Sent) as sent:
        methods[name](*arguments, **keywords)
    call, expected = sent.value.args
    path = next(each for each in sorted(api["paths"]) if re.fullmatch(re.sub(r"{\w+}", "[^/]+", each), call.path))
    operation = api["paths"][path][call.method.lower()]

    parameters = {each["name"]: each for each in operation.get("parameters", ()) if each["in"] == "query"}
    assert {name for name, each in parameters.items() if each.get("required")} <= set(call.query or ())
    for key, value in (call.query or {}).items():
        validate(value, parameters[key]["schema"], api)
    if call.files:
        (form,) = alternatives(operation["requestBody"]["content"]["multipart/form-data"]["schema"], api)
        assert form["properties"].keys() == {"file", "query"}
        validate(call.body, api["components"]["schemas"]["SearchRequest"], api)
    elif call.body is not None or "requestBody" in operation:
        validate(call.body, operation["requestBody"]["content"]["application/json"]["schema"], api)

    ((status, answer),) = [each for each in operation["responses"].items() if each[0].startswith("2")]
    assert (status == "204") == (expected is None)
    assert ("application/json" in answer.get("content", ())) == (expected not in (None, bytes))
    if expected not in (None, bytes):
        own = TypeAdapter(expected).json_schema()
        assert faults(answer["content"]["application/json"]["schema"], api, own, own) == []


def test_a_reader_that_does_not_fit_is_found(api):
    """Without this, a comparison that finds nothing would pass the test above."""

    class Wrong(records.Record):
        age: int
        name: str
        body_parts: list[int]

    own = Wrong.model_json_schema()
    found = {fault.split()[0] for fault in faults(api["components"]["schemas"]["Hit"], api, own, own)}
    assert found == {"answer.age", "answer.name", "answer.body_parts[]"}


@pytest.mark.parametrize(
    ("shape", "name"),
    [
        (filters.Filters, "Filters"),
        (filters.Findings, "FindingFilters"),
        (filters.Growth, "Growth"),
        (filters.OtherStudy, "OtherStudy"),
        (filters.AnswerFilter, "AnswerFilter"),
        (questionnaires.Question, "QuestionToAsk"),
    ],
)
def test_the_client_names_every_field_of_a_filter(api, shape, name):
    schemas = api["components"]["schemas"]
    fields = (schemas.get(name) or schemas[f"{name}-Input"])["properties"]
    beside = filters.Findings.__annotations__ if "findings" in fields else {}
    assert shape.__annotations__.keys() == fields.keys() | beside.keys(), "See client/radkin_client/filters.py."


def test_the_client_names_every_choice(api):
    def choices(schema):
        return tuple(alternatives(schema, api)[0]["enum"])

    schemas, parameters = api["components"]["schemas"], api["paths"]["/v1/follow-ups"]["get"]["parameters"]
    assert get_args(follow_ups.Shown) == choices(next(each["schema"] for each in parameters if each["name"] == "show"))
    assert get_args(client.By) == choices(schemas["CountsRequest"]["properties"]["by"])
    assert get_args(client.Match) == choices(schemas["ExportRequest"]["properties"]["match"])
    assert get_args(questionnaires.Action) == choices(schemas["Steering"]["properties"]["action"])
    kinds = get_type_hints(questionnaires.Question)["kind"]
    assert get_args(kinds) == choices(schemas["QuestionToAsk"]["properties"]["kind"])
