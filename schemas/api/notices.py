"""What an answer says about itself: that it may be incomplete, or that it answers a changed question."""

from pydantic import BaseModel, Field, SkipValidation


class Notice(BaseModel):
    code: str = Field(description="For programs, such as `incomplete` or `widened`.")
    # Validation would turn a `Message` into a plain string, which a page could not translate.
    text: SkipValidation[str] = Field(description="For people.")


class Answer(BaseModel):
    """The base of every answer that counts or lists studies."""

    notices: list[Notice] = Field([], description="What to know before relying on this answer.")
