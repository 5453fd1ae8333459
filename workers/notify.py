"""The jobs of notifications. Writing a message is apart from delivering it, so that a retry searches nothing again."""

import logging
from collections.abc import Sequence

from runtime.context import Context
from schemas.errors import BadQuery, Misconfigured, NotFound, TooSlow, Unavailable
from schemas.messages import Message
from services.audit.log import record_change
from services.notifications import channels, digest, setup
from stores.ledger.notifications import notifications
from stores.ledger.notifications.notifications import NotificationRow, Waiting
from stores.ledger.queue import jobs
from stores.ledger.queue.payloads import Digest

log = logging.getLogger(__name__)

_FIRST_WAIT, _LONGEST_WAIT = 60, 1800
_NO_RIGHTS = Message("Nothing is sent while the account has no valid token and no recent single sign-on.")


def write_digest(context: Context, leased: Sequence[jobs.Job[Digest]]) -> None:
    (job,) = leased
    own_id = job.payload.notification_id
    with context.ledger.read() as db:
        row = notifications.get(db, own_id)
        caller = row and digest.recipient(db, row)
    letter, problem, is_slow = None, None if caller else str(_NO_RIGHTS), False
    try:
        if row and caller:
            letter = digest.written(context, caller, setup.opened(context, row), job.payload.even_if_empty)
    except (BadQuery, NotFound, TooSlow) as error:
        problem, is_slow = str(error), isinstance(error, TooSlow)
    with context.ledger.write() as db:
        if not (jobs.finish(db, job) and (row := notifications.get(db, own_id))):
            return
        if problem or not row.waiting:
            notifications.set_problem(db, own_id, problem)
        if is_slow:
            jobs.enqueue(db, jobs.Kind.DIGEST, [job.payload], delay=_LONGEST_WAIT)
        if letter:
            notifications.post(db, own_id, context.vault.seal(letter))


def deliver(context: Context, leased: Sequence[jobs.Job[str]]) -> None:
    """A message leaves the outbox only once a server has taken it. After a crash in between, it is sent twice."""
    (job,) = leased
    with context.ledger.read() as db:
        message = notifications.waiting(db, job.payload)
        row = message and notifications.get(db, message.notification_id)
        caller = row and digest.recipient(db, row)
    problem = _send(context, row, message) if message and row and caller else None
    with context.ledger.write() as db:
        if not (jobs.finish(db, job) and message):
            return
        if problem:
            notifications.postpone(db, message, problem, min(_FIRST_WAIT * 2**message.failures, _LONGEST_WAIT))
        elif caller:
            notifications.delivered(db, message)
            record_change(context, db, caller, "send notification")
        else:
            notifications.discard(db, message)
            notifications.set_problem(db, message.notification_id, _NO_RIGHTS)


def _send(context: Context, row: NotificationRow, message: Waiting) -> str | None:
    """Why it could not be sent, if it could not."""
    wanted, letter = setup.opened(context, row), context.vault.unseal(digest.Letter, message.sealed)
    try:
        channels.send(channels.named(context.settings, wanted.channel), wanted.to, letter.title, letter.body)
    except (Unavailable, Misconfigured) as error:
        log.warning("A notification waits. %s", error)
        return str(error)
    return None
