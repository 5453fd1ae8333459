"""The site's language model, behind an OpenAI-compatible address."""

import re
import ssl
from contextlib import suppress
from typing import NamedTuple, Self

import httpx2
import openai
from openai.types.chat import ChatCompletion

from encoders.questions import prompt
from encoders.questions.quotation import supporting_sentence
from schemas.errors import Misconfigured, ModelBusy
from schemas.messages import Message
from schemas.records.questions import Outcome, Question
from schemas.records.study import Report
from schemas.settings.language_model import LanguageModelSettings

TEMPERATURES = (0.0, 0.4, 0.8)
"""One for each try. At 0, a second try would only repeat the first."""

_HEADERS = ("host", "content-type", "content-length")
_OVER_CONTEXT = re.compile(r"context[ _](size|length|window)|maximum model length|too long", re.IGNORECASE)
_ABOUT_THE_REQUEST = (400, 422, 500)
_SMALLEST_CONTEXT = 2048
_PLAIN_REPORT = "Normal."


class _TooLong(Exception):
    pass


class _Refused(ModelBusy):
    """The fault may be this report's, or the server's."""


class _Completion(NamedTuple):
    content: str
    prompt_tokens: int
    answer_tokens: int


def _retry_after(response: httpx2.Response) -> float | None:
    given = response.headers.get("retry-after", "")
    return float(given) if given.isdecimal() else None


class LanguageModel:
    """Safe to share between threads. It takes no address, key, header or proxy from the environment."""

    def __init__(self, settings: LanguageModelSettings) -> None:
        if not settings.llm_url:
            raise Misconfigured("No language model is set up. An administrator sets llm_url and llm_model.")
        self._settings = settings
        try:
            trusted = ssl.create_default_context(cafile=settings.llm_ca_file)
        except OSError:
            raise Misconfigured("The file that llm_ca_file names holds no readable certificate.") from None
        # A redirect is not followed, since it would take a report to an address that no administrator has set.
        http = httpx2.Client(
            verify=trusted, trust_env=False, follow_redirects=False, event_hooks={"request": [self._set_headers]}
        )
        self._client = openai.OpenAI(
            base_url=settings.llm_url, api_key="unused", timeout=settings.llm_seconds, max_retries=0, http_client=http
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def _set_headers(self, request: httpx2.Request) -> None:
        """The client adds others, which describe this machine or come from `OPENAI_*` variables."""
        key = self._settings.llm_key.get_secret_value()
        kept = {name: request.headers[name] for name in _HEADERS if name in request.headers}
        request.headers = httpx2.Headers(kept | ({"authorization": f"Bearer {key}"} if key else {}))

    def answer(self, report: Report, question: Question) -> Outcome:
        """Raises ModelBusy if the question should be put again later."""
        text = prompt.request_text(report.text, question)
        for temperature in TEMPERATURES:
            try:
                completion = self._complete(self._client, text, question, self._settings.llm_answer_tokens, temperature)
                self._require_read_whole(text, question, completion)
            except _TooLong:
                return Outcome("too_long")
            except _Refused:
                # If a plain report is refused too, this raises, and the work waits. If not, this try has failed.
                self.require_ready(question)
                continue
            if reply := prompt.read_reply(completion.content, question):
                if reply.value is None:
                    return Outcome("not_stated")
                sentence = supporting_sentence(report, reply.quote)
                return Outcome("answered", reply.value, sentence) if sentence else Outcome("unsupported")
        return Outcome("failed")

    def require_ready(self, question: Question) -> None:
        """Raises ModelBusy unless the server takes this question. It is sent no patient's report."""
        with suppress(_TooLong):
            self._complete(self._client, prompt.request_text(_PLAIN_REPORT, question), question, 1)

    def _require_read_whole(self, text: str, question: Question, completion: _Completion) -> None:
        """llama.cpp and vLLM refuse a prompt that is too long. Ollama cuts it, and counts only the tokens that it kept.

        So the prompt is sent again with as many more words as the answer had tokens. If the server counts them all,
        prompt and answer fitted. That costs little, since servers keep their reading of the last prompt.
        """
        more = max(completion.answer_tokens, 8)
        if self._count(text + " x" * (more + 2), question) >= completion.prompt_tokens + more:
            return
        counts_tokens = self._count("x", question) < completion.prompt_tokens
        # A token is at least a byte. Without a count, only what fits any server's context is trusted.
        if counts_tokens or len((prompt.INSTRUCTIONS + text).encode()) + more > _SMALLEST_CONTEXT:
            raise _TooLong

    def _count(self, text: str, question: Question) -> int:
        """An answer is in hand by now, so a rate limit is waited out here and does not cost it."""
        return self._complete(self._client.with_options(max_retries=2), text, question, 1).prompt_tokens

    def _complete(
        self, client: openai.OpenAI, text: str, question: Question, tokens: int, temperature: float = 0
    ) -> _Completion:
        """No error quotes the server, whose message may hold the report or its own address."""
        schema = prompt.reply_schema(question)
        try:
            reply: ChatCompletion = client.chat.completions.create(
                model=self._settings.llm_model,
                messages=[{"role": "system", "content": prompt.INSTRUCTIONS}, {"role": "user", "content": text}],
                response_format={"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}},
                max_tokens=tokens,
                temperature=temperature,
            )
            counts = (reply.usage.prompt_tokens, reply.usage.completion_tokens) if reply.usage else (0, 0)
            return _Completion(str(reply.choices[0].message.content), *(int(count or 0) for count in counts))
        except openai.APITimeoutError:
            seconds = self._settings.llm_seconds
            raise ModelBusy("The language model did not answer within {seconds:g} seconds.", seconds=seconds) from None
        except openai.APIConnectionError:
            raise ModelBusy("The language model cannot be reached.") from None
        except openai.APIStatusError as error:
            status = error.status_code
            if status == 413 or (status in _ABOUT_THE_REQUEST and _OVER_CONTEXT.search(error.message)):
                raise _TooLong from None
            kind = _Refused if status in _ABOUT_THE_REQUEST else ModelBusy
            busy = kind(Message("The language model's server answered with status {status}.", status=status))
            busy.retry_after = _retry_after(error.response)
            raise busy from None
        except (openai.APIError, AttributeError, LookupError, TypeError, ValueError):
            raise _Refused(
                Message("The language model's address does not answer as an OpenAI-compatible one.")
            ) from None
