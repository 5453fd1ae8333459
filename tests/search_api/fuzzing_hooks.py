"""Loaded by schemathesis. Made-up ids and bytes stop at a route's first check, so half of its cases get real ones."""

import json
import os
from collections import Counter

import schemathesis

from tests.feed import dicom

IDS = json.loads(os.environ["RADKIN_TEST_IDS"])
_calls = Counter()


@schemathesis.serializer("multipart/related")
def as_stow(context, value):
    _calls["stow"] += 1
    part = dicom("ACC9009", "MRN9009", number=_calls["stow"]) if _calls["stow"] % 2 else repr(value).encode()
    body = b"--cut\r\nContent-Type: application/dicom\r\n\r\n" + part + b"\r\n--cut--\r\n"
    return {"data": body, "headers": {"Content-Type": 'multipart/related; type="application/dicom"; boundary=cut'}}


@schemathesis.hook
def before_call(context, case, kwargs):
    label = case.operation.label
    _calls[label] += 1
    # What the others need must outlast the run.
    if _calls[label] % 2 and not label.startswith("DELETE") and not label.endswith(("withdraw", "unlink", "assign")):
        for values in (case.path_parameters, case.body):
            for name, real in IDS.items():
                if hasattr(values, "keys") and name in values:
                    values[name] = real
