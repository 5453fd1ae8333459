"""Errors, named for what the caller does next."""


class RadkinError(Exception):
    """A call has failed. The server's log has it under `request_id`, if it got there."""

    def __init__(self, message: str, status: int | None = None, request_id: str | None = None) -> None:
        super().__init__(message)
        self.status, self.request_id = status, request_id


class InvalidRequest(RadkinError):
    """Mend the field that the message names."""


class Unauthorized(RadkinError):
    """The token is wrong, expired or revoked."""


class Forbidden(RadkinError):
    """The token lacks the role or the right."""


class NotFound(RadkinError):
    """There is no such thing, or none within the token's departments."""


class Conflict(RadkinError):
    """It cannot be done as things stand, perhaps because someone else has changed it. Read it again."""


class Unavailable(RadkinError):
    """Radkin is busy or out of reach. Nothing was changed, so the call may be repeated later."""


class UnknownOutcome(RadkinError):
    """A change was sent, and may or may not have been made. Look before you repeat it."""


class UnexpectedAnswer(RadkinError):
    """The answer is not one of Radkin's API. Check the address."""
