"""One day's message. It is made of fixed words, counts and a link, so nothing of a patient or a search can be in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from urllib.parse import urlencode

from sqlalchemy import Connection

from runtime.context import Context
from schemas.api.access import Caller
from schemas.api.notices import Notice
from schemas.api.notifications import NewNotification
from schemas.messages import Locale
from services.access.accounts import standing_rights
from services.research import saved_searches
from services.worklists import follow_up, quality
from stores.ledger.notifications.notifications import NotificationRow

# Workers cannot use the pages' catalogue.
_WORDS = {
    "follow_up": ("Radkin: follow-up", "Radkin：随访"),
    "quality": ("Radkin: report quality", "Radkin：报告质量"),
    "saved_search": ("Radkin: new in a saved search", "Radkin：已保存的检索有新结果"),
    "day": ("Counted on {}.", "统计日期：{}"),
    "overdue": ("Overdue follow-ups: {:,}", "逾期的随访：{:,}"),
    "due": ("Due follow-ups: {:,}", "到期的随访：{:,}"),
    "flags": ("Report quality flags that nobody has dismissed: {:,}", "尚未处理的报告提示：{:,}"),
    "new": ("New studies since you last looked: {:,}", "上次查看后的新检查：{:,}"),
    "incomplete": ("There may be more than were counted.", "实际数量可能更多。"),
}


@dataclass(frozen=True)
class Letter:
    title: str
    body: str


def recipient(db: Connection, row: NotificationRow) -> Caller | None:
    """The account with its rights of today. The audit names the notification as its credential."""
    return standing_rights(db, row.account, f"notification {row.id}")


def _counted(context: Context, caller: Caller, wanted: NewNotification) -> tuple[dict[str, int], Sequence[Notice], str]:
    if wanted.about == "follow_up":
        pending = follow_up.counts(context, caller, wanted.department)
        return {"overdue": pending.overdue, "due": pending.due}, pending.notices, "/follow-up"
    if wanted.about == "quality":
        summary = quality.summary(context, caller, wanted.department)
        return {"flags": sum(summary.open.values())}, summary.notices, "/quality"
    count, notices = saved_searches.count_unseen(context, caller, wanted.saved_search or "")
    return {"new": count}, notices, "/collections"


def _say(locale: Locale, name: str, *values: object) -> str:
    return _WORDS[name][locale == "zh"].format(*values)


def written(context: Context, caller: Caller, wanted: NewNotification, even_if_empty: bool) -> Letter | None:
    """None if there is nothing to tell."""
    counts, notices, path = _counted(context, caller, wanted)
    if not (even_if_empty or any(counts.values())):
        return None
    locale = wanted.language
    query = f"?{urlencode({'department': wanted.department})}" if wanted.department else ""
    lines = [_say(locale, name, n) for name, n in counts.items()]
    lines += [_say(locale, "incomplete")] if any(each.code in ("incomplete", "cut") for each in notices) else []
    lines += [_say(locale, "day", date.today()), f"{context.settings.url}{path}{query}"]
    return Letter(wanted.title or _say(locale, wanted.about), "\n".join(lines))
