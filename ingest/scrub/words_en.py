"""Words of alphabetic scripts, and the signs around them that tell a person from an eponym."""

import re

from ingest.scrub.lexicon import EN, any_of
from ingest.scrub.text import HAN, Text

LETTER = rf"[^\W\d_{HAN}]"
WORD = re.compile(rf"{LETTER}+(?:'(?!s\b){LETTER}+)?")

CREDENTIAL = re.compile(rf",? ?\(?{any_of(EN['credentials'])}(?![a-z\d]| anderson)")
PERSON_VERB = re.compile(
    rf",? (?:{any_of(EN['person_verbs'])}(?![a-z])|(?:is )?an? \d{{1,3}}[ -]?y|\((?:{any_of(EN['relations'])}|dob|mrn)\b)"
    rf"|'s {any_of(EN['relations'])}\b|, (?:the patient's|his|her) {any_of(EN['relations'])}\b"
    r"| ?(?:医生|医师|主任|教授|先生|女士|护士)"
)

_EPONYM_HEAD = re.compile(
    rf"(?:-[a-z]{{2,20}}){{0,2}}(?:'s?)?(?: [abc]| i{{1,3}})?[\s-]{{1,2}}{any_of(EN['eponym_heads'])}(?![a-z]|:)"
)
_EPONYM_OWNER = re.compile(rf"\b{any_of(EN['eponym_owners'])} of \Z")


def names_a_thing(text: Text, start: int, end: int) -> bool:
    """Whether the words stand as in "Foley catheter" or "circle of Willis"."""
    return bool(_EPONYM_HEAD.match(text.lower, end)) or text.follows(_EPONYM_OWNER, start)
