"""What OpenAPI says of the answers that refuse a request."""

from typing import Any

from fastapi import FastAPI

from schemas.api.search import Problem

_MEANINGS = {
    400: "The body cannot be parsed.",
    401: "No valid token.",
    403: "The token lacks the role or the right for this.",
    404: "There is no such thing, or none within the caller's departments.",
    408: "The body stopped coming.",
    409: "It has been changed since the caller read it.",
    413: "The request is too large.",
    415: "The body is not multipart/related.",
    422: "A field is faulty, or the request cannot be met as things stand.",
    429: "Too many requests. `Retry-After` says how many seconds to wait.",
    503: "Radkin is busy or starting, or a store is down. `Retry-After` says how many seconds to wait.",
    504: "The search ran out of time.",
}


def _answer(status: int) -> dict[str, Any]:
    """FastAPI's `model` option is not used, since it would give the error the media type of the route's success."""
    model = "HTTPValidationError" if status == 422 else Problem.__name__
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{model}"}}}
    return {"description": _MEANINGS[status], "content": content}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's description. Whatever takes a token can also answer 403 and 429."""
    implied = (403, 429) if 401 in statuses else ()
    return {status: _answer(status) for status in sorted({*statuses, *implied})}


def _add_implied(method: str, path: str, operation: dict[str, Any]) -> None:
    """Add the errors that any operation can have if it takes a body, has a path parameter, or makes a change."""
    implied = [400, 408, 413] if "requestBody" in operation else []
    implied += [404] if "{" in path else []
    implied += [422] if method != "get" and path.startswith("/v1/") else []
    for status in implied:
        operation["responses"].setdefault(str(status), _answer(status))
    operation["responses"] = dict(sorted(operation["responses"].items()))


class Described(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["schemas"].setdefault(Problem.__name__, Problem.model_json_schema())
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                _add_implied(method, path, operation)
        return document
