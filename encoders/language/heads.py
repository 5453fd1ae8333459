"""Chooses the words of a phrase that name its findings, and supplies the finding that a phrase only implies."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

from encoders.language.disambiguation import is_lesion
from encoders.language.lexicon_index import Lexicon
from encoders.language.mentions import Mention
from encoders.language.phrases import OWN, Phrase
from encoders.language.tokens import CONTENT, Token, has
from schemas.records.findings import ABNORMALITY, NORMAL


class Heads:
    """`hosts` are the findings that the text is describing, and `previous` those of the sentence's last phrase."""

    def __init__(self, lexicon: Lexicon, *, is_query: bool) -> None:
        self._lexicon = lexicon
        self._is_lesion = partial(is_lesion, lexicon)
        self._is_query = is_query

    def of(self, phrase: Phrase, hosts: list[Mention], previous: list[Mention]) -> list[Token]:
        """Without the empty noun of "metastatic lesion" or "abnormal enhancement"."""
        heads = list({head.name: head for head in phrase.heads}.values())
        empty = {ABNORMALITY} if len(heads) > 1 else set()
        if any(head.name != "lesion" and self._is_lesion(head) for head in heads if head.name not in empty):
            empty.add("lesion")
        if not phrase.has_organ:
            empty.add("reduction")
        empty.update(name for head in heads if head.kind == "finding" for name in self._lexicon.ancestors[head.name])
        heads = [head for head in heads if head.name not in empty]
        if any(self._lexicon.is_a(head.name, "device") for head in heads) and self._is_query:
            # 支架置入术后 asks for a stent.
            heads = [head for head in heads if head.name not in ("postoperative change", "implant")] or heads
        if "normal" in phrase.kinds:
            heads = [head for head in heads if head.stance == "absent" or not self._is_called_normal(head, phrase)]
        return heads or self._unwritten_head(phrase, hosts, previous)

    def _is_called_normal(self, head: Token, phrase: Phrase) -> bool:
        """ "The amniotic fluid is normal" names no finding. A stent that is patent is still there."""
        if not self._is_lesion(head):
            return True
        said = [token for token in phrase.tokens if token.kind in CONTENT]
        return head.name == "effusion" and has(said[max(said.index(head) - 1, 0) :][:3], {"normal"})

    def _unwritten_head(self, phrase: Phrase, hosts: list[Mention], previous: list[Mention]) -> list[Token]:
        """An implied finding: a normal statement, another like the last one, or a lesion that is only described."""
        has_subject = phrase.has_organ or phrase.joiner in ("start", "colon") or self._is_query
        host = hosts[0].head if hosts else None
        if "descriptor" in phrase.kinds and not (phrase.leads_to_finding or "normal" in phrase.kinds):
            # 考虑恶性, and "the liver is diffusely hypodense"
            said = [token for token in phrase.tokens if token.kind == "descriptor"]
            looks = [name for token in said for name in self._lexicon.lineage(token.name)]
            sites = [name for site in phrase.place.sites for name in self._lexicon.lineage(site)]
            for name in self._lexicon.amounts_to(looks, sites):
                return [replace(said[-1], kind="finding", name=name)]
        for token in phrase.tokens:
            if token.kind == "normal" and token.stance == "present" and has_subject:
                return [replace(token, name=NORMAL)]
            if (
                host
                and self._is_lesion(host)
                and (token.kind == "member" or self._is_other_side(token, phrase, previous))
            ):
                return [replace(token, kind="finding", name=host.name)]
            if token.kind == "descriptor" and self._is_look_of_lesion(token, phrase):
                return [replace(token, kind="finding", name="lesion")]
        shadows = (two for one, two in pairwise(phrase.tokens) if one.kind == "descriptor" and two.text == "影")
        return [replace(token, kind="finding", name="opacity") for token in shadows][:1]

    def _is_look_of_lesion(self, token: Token, phrase: Phrase) -> bool:
        """As in 可见一强回声 and "high signal in the pons"."""
        located = has(phrase.tokens, {"seen"} if token.han and not self._is_query else {"site"})
        located = located or ("信号" in token.text and phrase.has_organ)
        return located and not phrase.leads_to_finding and self._lexicon.is_a(token.name, "altered signal")

    def _is_other_side(self, token: Token, phrase: Phrase, previous: list[Mention]) -> bool:
        """As in "larger on the left and smaller on the right": a finding of its own, with its own attributes."""
        if token.kind != "side" or phrase.has_organ or not previous or not has(phrase.tokens, OWN):
            return False
        sides = {place.side for place in previous[-1].places} - {None, phrase.place.side}
        return bool(sides) and previous[-1].head.stance != "absent" and not phrase.leads_to_finding
