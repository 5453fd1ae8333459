"""The filters that were typed into the search box, as the results page names them."""

from schemas.api.search import TypedFilter
from search_api.web.page import Page


def label(page: Page, typed: TypedFilter) -> str:
    """What the words were taken to mean, so that "over 60" shows where it begins."""
    say, fields = page.gettext, typed.filters
    if typed.kind == "modality":
        return " / ".join(fields["modalities"])
    if typed.kind == "sex":
        return say("Female") if fields["sex"] == "F" else say("Male")
    if typed.kind == "age":
        first, last = fields.get("age_min"), fields.get("age_max")
        if first is None or last is None:
            return say("Age {n} and over", n=first) if last is None else say("Age up to {n}", n=last)
        return say("Age {n}", n=first if first == last else f"{first}–{last}")
    first, last = fields.get("date_from"), fields.get("date_to")
    if first is None or last is None:
        return say("from {first}", first=first) if last is None else say("up to {last}", last=last)
    return str(first) if first == last else say("{first} to {last}", first=first, last=last)
