"""Errors, named for what the caller does next. A message is a sentence, and never holds an identifier."""

from typing import Self

from schemas.messages import Message, located

STORE_DOWN = Message("Radkin is starting, or one of its stores is down. Try again soon.")
MODEL_DOWN = Message("The search model could not be fetched or loaded. An administrator finds the reason in the log.")


class RadkinError(Exception):
    """Anything that Radkin can explain to a person. It takes a message, or a message id and its values."""

    def __init__(self, message: str, /, **values: object) -> None:
        super().__init__(message if isinstance(message, Message) and not values else Message(message, **values))

    def at_entry(self, number: int, among: int) -> Self:
        """Say which entry of a list is at fault, counting from 1. Its value is not told, since it may be a name."""
        if among > 1:
            self.args = (located(Message("Entry {number}", number=number), str(self)),)
        return self

    @property
    def code(self) -> str:
        """The kind of error, as the `outcome` of a metric gives it."""
        return type(self).__name__


class RejectedInput(RadkinError):
    """The input is faulty or over a limit: quarantine it, or answer 4xx, and go on with the rest."""


class SkippedInput(RadkinError):
    """The input is sound but nothing Radkin keeps, such as a viewer on a CD: count it and go on."""


class Unavailable(RadkinError):
    """A store or a model cannot be reached: wait, and try again without blaming the input."""

    code = "Outage"


class ModelUnavailable(Unavailable):
    """A model's files cannot be fetched or prepared. The stores may be sound."""


class ModelBusy(RadkinError):
    """The language model is down, slow or rate-limited: put the question again later."""

    retry_after: float | None = None
    """The seconds that its server asked for."""


class Misconfigured(RadkinError):
    """A setting or a site's data file is wrong: stop, and say what to fix."""


class NotFound(RadkinError):
    """No such thing, or none that this caller may know of."""


class Forbidden(RadkinError):
    """The caller is known, and lacks the right to this."""


class Outdated(RadkinError):
    """A change would overwrite one that the caller has not seen: read again, and repeat it."""


class TooSlow(RadkinError):
    """A search has run out of time."""

    def __init__(self, seconds: float) -> None:
        super().__init__(
            Message("The search took more than {seconds:g} seconds. Try again, or narrow the filters.", seconds=seconds)
        )


class BadQuery(RadkinError):
    """A request cannot be answered as it stands."""

    def __init__(self, field: str, message: str, /, **values: object) -> None:
        super().__init__(message, **values)
        self.field = field


class BadFile(BadQuery):
    """One of several uploaded files. It is known by its number, counting from 1, since its name may be a patient's."""

    code = "BadQuery"

    def __init__(self, number: int, among: int, reason: str) -> None:
        super().__init__("file", located(Message("File {number}", number=number), reason) if among > 1 else reason)
        self.number = number


def outage(error: BaseException | None) -> Message:
    """What a caller is told of it. The reason itself may name hosts and paths, and goes to the log."""
    return MODEL_DOWN if isinstance(error, ModelUnavailable) else STORE_DOWN
