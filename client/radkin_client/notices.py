"""What an answer says about itself reaches the user as a warning, and stays on the answer."""

import sys
import warnings
from collections.abc import Iterable
from typing import TypeVar

from radkin_client.records import Answer, Clause, Notice, Understood

A = TypeVar("A", bound=Answer)


class RadkinWarning(UserWarning):
    """An answer may be incomplete, or answers another question than the one that was asked."""

    def __init__(self, text: str, code: str = "") -> None:
        super().__init__(text)
        self.code = code


def of(answer: Answer) -> list[Notice]:
    """The server's notices, and those about words that it did not read as they were meant."""
    clauses = answer.understood if isinstance(answer, Understood) else []
    notices = [*answer.notices, *(notice for clause in clauses for notice in _of_clause(clause))]
    return list({notice.text: notice for notice in notices}.values())


def _of_clause(clause: Clause) -> Iterable[Notice]:
    if clause.as_text:
        words = ", ".join(f"“{word}”" for word in clause.as_text)
        yield Notice(
            code="as_text",
            text=f"In “{clause.phrase}”, the lexicon lacks {words}. That matches only as it is written, in its "
            "language, so reports that say it otherwise are missed.",
        )
    for written, read in clause.corrections:
        yield Notice(code="corrected", text=f"“{written}” was read as “{read}”.")


def warn(notices: Iterable[Notice]) -> None:
    """At the user's own line, and each time: `warnings.warn` is silent when a notebook's cell is run again."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    for notice in notices:
        warning = RadkinWarning(notice.text, notice.code)
        module = frame.f_globals.get("__name__", "")
        warnings.warn_explicit(warning, RadkinWarning, frame.f_code.co_filename, frame.f_lineno, module)


def told(answer: A) -> A:
    """Warn of an answer's notices, and return it with all of them."""
    warn(notices := of(answer))
    return answer.model_copy(update={"notices": notices})
