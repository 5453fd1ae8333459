"""The language model that answers readers' questions."""

from typing import Self

from pydantic import Field, SecretStr, model_validator

from schemas.settings.base import Described, FullPath


class LanguageModelSettings(Described):
    llm_url: str | None = Field(None, pattern=r"^https?://[^/@\s?#]+(/[^\s?#]*)?$")
    """The OpenAI-compatible address of your own language model, as `https://host:8080/v1`. Without it, none is used."""
    llm_model: str = Field("", max_length=200)
    """The model's name at `llm_url`. Answers are kept under it, so give other weights another name."""
    llm_key: SecretStr = SecretStr("")
    """The API key for `llm_url`, if it needs one."""
    llm_ca_file: FullPath | None = None
    """A PEM file of the authority that signed the certificate of `llm_url`. Without it, the system's are trusted."""
    llm_seconds: float = Field(300, gt=0)
    """How long the language model may take over one answer. After that, the question waits and is put again."""
    llm_concurrency: int = Field(4, ge=1, le=256)
    """How many requests each intake worker sends to the language model at once."""
    llm_answer_tokens: int = Field(512, ge=16)
    """The most tokens of one answer, with its quotation. A model that reasons first needs several thousand."""

    @model_validator(mode="after")
    def _model_is_named(self) -> Self:
        if self.llm_url and not self.llm_model.strip():
            raise ValueError("llm_url needs llm_model, the model's name")
        return self
