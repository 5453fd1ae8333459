"""HTTP: where the token goes, what is tried again, and how a refusal becomes an error."""

import logging
import random
import re
import ssl
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import count
from os import PathLike
from time import monotonic, sleep
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from radkin_client import errors

T = TypeVar("T")
log = logging.getLogger("radkin_client")

_REFUSALS: dict[int, type[errors.RadkinError]] = {
    401: errors.Unauthorized,
    403: errors.Forbidden,
    404: errors.NotFound,
    408: errors.Unavailable,
    409: errors.Conflict,
    429: errors.Unavailable,
}
_PASSING = {None, 408, 429, 502, 503}
"""The statuses that are worth another try. None stands for no answer."""
_NOT_SENT = httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout
_LOOK_FIRST = " The change may have been made: look before you repeat it."


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    body: Mapping[str, Any] | None = None
    query: Mapping[str, Any] | None = None
    files: tuple[bytes, ...] = ()
    """With these, `body` goes into the form's field `query`."""
    only_reads: bool = False
    """For a POST that changes nothing, such as a search."""

    @property
    def is_write(self) -> bool:
        return self.method != "GET" and not self.only_reads


def route(template: str, *ids: str) -> str:
    """Each `{}` is filled with an id, which cannot lead to another route."""
    for each in ids:
        if not isinstance(each, str) or not each.strip(".") or "/" in each:
            raise ValueError("An id is a string as Radkin gave it, such as `hit.study_id`.")
    return template.format(*(quote(each, safe="") for each in ids))


def given(**fields: Any) -> dict[str, Any]:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def plain(value: object) -> Any:
    """As JSON's types. Dates, sets, and the arrays and numbers of NumPy and pandas are taken too."""

    def converted(other: object) -> object:
        if hasattr(other, "tolist"):
            return other.tolist()
        if isinstance(other, Iterable):
            return dict(other) if isinstance(other, Mapping) else list(other)
        raise TypeError(f"A value of the type {type(other).__name__} cannot be sent.")

    return to_jsonable_python(value, fallback=converted)


def retry_after(header: str) -> float | None:
    """In seconds. The header has a number of them, or a date (RFC 9110, 10.2.3)."""
    if header.isdecimal():
        return float(header)
    try:
        at = parsedate_to_datetime(header)
    except ValueError:
        return None
    return max((at.replace(tzinfo=at.tzinfo or UTC) - datetime.now(UTC)).total_seconds(), 0)


class Transport:
    def __init__(
        self, url: str, token: str, timeout: float, retries: int, patience: float, authority: str | PathLike[str] | None
    ) -> None:
        # Neither value is quoted in an error, because the two may have been swapped.
        if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url := url.strip()):
            raise ValueError("The url must be like https://radkin.example.org, without a password or a query.")
        if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token.strip()):
            raise ValueError("The token must be one word, as `radkin token create` printed it.")
        self.url, self._retries, self._patience = url.rstrip("/"), retries, patience
        # No redirect and no proxy variable is followed, so the token goes only to `url`.
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {token.strip()}"},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 10)),
            verify=ssl.create_default_context(cafile=authority),
            follow_redirects=False,
            trust_env=False,
        )

    def close(self) -> None:
        self._http.close()

    def ask(self, call: Call, shape: type[T]) -> T:
        """Make a call whose answer is JSON of this shape."""

        def parsed(response: httpx.Response) -> T:
            try:
                return TypeAdapter(shape).validate_json(response.read() or b"null")
            except ValidationError as error:
                fault = error.errors(include_input=False)[0]
                where = ".".join(map(str, fault["loc"])) or "its body"
                message = f"The answer of {self.url} is not as Radkin gives it: {where}: {fault['msg']}."
                kind = errors.UnknownOutcome if call.is_write else errors.UnexpectedAnswer
                raise _error(kind, message, response) from None

        return self.send(call, parsed)

    def do(self, call: Call) -> httpx.Headers:
        """Make a change whose answer has no body."""

        def headers(response: httpx.Response) -> httpx.Headers:
            # A proxy's sign-in page comes with 200.
            if response.status_code != httpx.codes.NO_CONTENT:
                raise _error(errors.UnknownOutcome, f"The answer of {self.url} is not as Radkin gives it.", response)
            return response.headers

        return self.send(call, headers)

    def send(self, call: Call, take: Callable[[httpx.Response], T]) -> T:
        """`take` reads a good answer. It is called afresh if the answer breaks off and the call is repeated."""
        give_up_at = monotonic() + self._patience
        for attempt in count(1):
            wait = None
            try:
                with closing(self._http.send(self._request(call), stream=True)) as response:
                    if response.is_success:
                        return take(response)
                    failure = self._refusal(call, response)
                    wait = retry_after(response.headers.get("Retry-After", ""))
            except httpx.RequestError as error:
                failure = self._broken(call, error)
            if not isinstance(failure, errors.Unavailable) or failure.status not in _PASSING:
                break
            wait = 2.0 ** min(attempt - 2, 5) * random.uniform(0.8, 1.2) if wait is None else wait
            if attempt > self._retries or monotonic() + wait > give_up_at:
                failure.add_note(f"Given up after try {attempt}. The next was due in {wait:.0f} s.")
                break
            log.info("%s Trying again in %.1f s.", failure, wait)
            sleep(wait)
        raise failure

    def _request(self, call: Call) -> httpx.Request:
        url, query = self.url + call.path, plain(call.query)
        if not call.files:
            return self._http.build_request(call.method, url, params=query, json=plain(call.body))
        # A file's own name may be a patient's.
        files = [("file", ("image", content)) for content in call.files]
        form = {"query": TypeAdapter(object).dump_json(plain(call.body)).decode()}
        return self._http.build_request(call.method, url, params=query, data=form, files=files)

    def _broken(self, call: Call, error: httpx.RequestError) -> errors.RadkinError:
        if isinstance(error, _NOT_SENT):
            return errors.Unavailable(f"{self.url} cannot be reached: {error}.")
        message = f"The answer of {self.url} did not come whole ({type(error).__name__})."
        return errors.UnknownOutcome(message + _LOOK_FIRST) if call.is_write else errors.Unavailable(message)

    def _refusal(self, call: Call, response: httpx.Response) -> errors.RadkinError:
        status = response.status_code
        if status < 400:
            message = f"{self.url} redirects, and the token is sent nowhere else. Give the final url, perhaps https."
            return _error(errors.UnexpectedAnswer, message, response)
        message = _detail(response) or f"{self.url} answered {httpx.codes.get_reason_phrase(status)}."
        if status < 500:
            return _error(_REFUSALS.get(status, errors.InvalidRequest), message, response)
        # Even a 503 may follow a change, if a store fails while the change is read back.
        return _error(errors.UnknownOutcome if call.is_write else errors.Unavailable, message, response)


def _error(kind: type[errors.RadkinError], message: str, response: httpx.Response) -> errors.RadkinError:
    request_id = response.headers.get("X-Request-ID")
    advice = _LOOK_FIRST if kind is errors.UnknownOutcome else ""
    known_as = f", request {request_id}" if request_id else ""
    return kind(f"{message}{advice} (HTTP {response.status_code}{known_as})", response.status_code, request_id)


def _detail(response: httpx.Response) -> str | None:
    """What Radkin says is wrong. A proxy's own page is not quoted, since it may repeat the request's headers."""
    try:
        response.read()
        detail = response.json()["detail"]
        return detail if isinstance(detail, str) else " ".join(map(_fault, detail))
    except (ValueError, KeyError, TypeError):
        return None


def _fault(fault: Mapping[str, Any]) -> str:
    field = ".".join(map(str, fault["loc"][1:]))
    said = "Radkin has no such field" if fault["type"] == "extra_forbidden" else fault["msg"]
    return f"{field}: {said.removeprefix('Value error, ').rstrip('.')}.".removeprefix(": ")
