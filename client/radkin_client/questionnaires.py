"""Questions that the site's language model answers for each report of a cohort."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import monotonic, sleep
from typing import Literal, NotRequired, TypedDict, Unpack

from radkin_client import counts, notices
from radkin_client.downloads import File, download
from radkin_client.filters import Filters, as_sent
from radkin_client.listing import Listing, Page
from radkin_client.records import AnswersPage, Hit, Notice, Progress, Questionnaire
from radkin_client.transport import Call, Transport, given, route

Action = Literal["start", "pause", "resume", "cancel", "retry"]
_AT_WORK = ("trial", "running")


class Question(TypedDict):
    text: str
    kind: NotRequired[Literal["yes_no", "choice", "number", "text"]]
    choices: NotRequired[Sequence[str]]


@dataclass(frozen=True, repr=False)
class Questionnaires:
    _transport: Transport

    def list(self) -> Sequence[Questionnaire]:
        return self._transport.ask(Call("GET", "/v1/questionnaires"), list[Questionnaire])

    def create(
        self,
        name: str,
        questions: str | Iterable[str | Question],
        *,
        collection_id: str | None = None,
        saved_search_id: str | None = None,
        **filters: Unpack[Filters],
    ) -> Progress:
        """Begin a trial on 20 reports of a cohort, a collection or a saved search. A plain string asks yes or no."""
        listed = [questions] if isinstance(questions, str) else questions
        asked = [{"text": each} if isinstance(each, str) else each for each in listed]
        counts.check(self._transport, sent := as_sent(filters))
        source = given(filters=sent or None, collection_id=collection_id, saved_search_id=saved_search_id)
        # Its notices wait for `get` or `wait`, because one that is raised as an error here would lose the new id.
        return self._transport.ask(
            Call("POST", "/v1/questionnaires", {"name": name, "questions": asked} | source), Progress
        )

    def _progress(self, questionnaire_id: str) -> Progress:
        return self._transport.ask(Call("GET", route("/v1/questionnaires/{}", questionnaire_id)), Progress)

    def get(self, questionnaire_id: str) -> Progress:
        """Its state, the counts of its answers, and the time that the rest will take."""
        return notices.told(self._progress(questionnaire_id))

    def steer(self, questionnaire_id: str, action: Action) -> Progress:
        """`start` goes on from the trial to the whole. `retry` asks again where there was no answer."""
        call = Call("POST", route("/v1/questionnaires/{}/steer", questionnaire_id), {"action": action})
        return self._transport.ask(call, Progress)

    def wait(self, questionnaire_id: str, timeout: float = 3600) -> Progress:
        """Return once the trial or the whole has ended, or is paused. After `timeout` seconds, raise `TimeoutError`."""
        give_up_at, pause, reason = monotonic() + timeout, 0.25, None
        while (progress := self._progress(questionnaire_id)).state in _AT_WORK:
            if progress.waiting_for and progress.waiting_for != reason:
                notices.warn([Notice(code="waiting", text=(reason := progress.waiting_for))])
            if (left := give_up_at - monotonic()) <= 0:
                raise TimeoutError(f"{progress.reports_done} of {progress.reports} reports are done. The work goes on.")
            sleep(min(pause := min(pause * 1.5, 10), left))
        return notices.told(progress)

    def answers(self, questionnaire_id: str) -> Listing[Hit]:
        """The studies that are done, each with its `answers`."""

        def fetch(offset: int, limit: int) -> Page[Hit]:
            path = route("/v1/questionnaires/{}/answers", questionnaire_id)
            page = self._transport.ask(Call("GET", path, query={"offset": offset, "limit": limit}), AnswersPage)
            hits = {hit.study_id: hit for hit in page.hits}
            return Page(hits, offset + len(hits) < page.total, page.total, page.notices)

        return Listing(Hit, fetch)

    def export(self, questionnaire_id: str, file: File) -> Path:
        """Save its studies and answers, as `.csv`, or as `.zip` with the key images."""
        return download(self._transport, Call("GET", route("/v1/questionnaires/{}/export", questionnaire_id)), file)

    def delete(self, questionnaire_id: str) -> None:
        self._transport.do(Call("DELETE", route("/v1/questionnaires/{}", questionnaire_id)))
