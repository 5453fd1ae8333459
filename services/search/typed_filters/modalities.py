"""Modalities in a typed query."""

import re

from services.search.typed_filters.rules import Fields, Rule, words

_NAMES = {
    ("PT",): r"PET(?:[-/ ]?CT)?s?",
    ("CT",): r"CTs?|computed tomography",
    ("MR",): r"MRI?s?|magnetic resonance(?: imaging)?|磁共振|核磁(?:共振)?",
    ("US",): r"(?-i:US)|ultrasounds?|sonography|彩超|B超|超声(?!心动|内镜)",
    ("MG",): r"mammograms?|mammography|钼靶",
    ("CR", "DX"): r"x[- ]?rays?|radiographs?|radiography|plain films?|(?-i:DX|CR|DR)|X[线光](?:平?片)?|平片",
}
_NAME = "|".join(_NAMES.values())
_NO_EXAMINATION = (
    r" ?(?:guid|value|number|ratio|attenuation|density|angio|arthro|veno|compatib|conditional|(?:un)?safe"
    r"|avid|negative|positive|proven|confirmed|值|比|引导|导向|血管|阴性|阳性|证实)"
)
"""What follows a modality that describes a lesion, a device or a procedure, which any examination may mention."""
# MR is mitral regurgitation too.
_OF_VALVES = re.compile(r"(?-i:\b[ATP]R\b)|\b(?:jet|regurg|mitral|valv)|瓣|反流", re.IGNORECASE)
_GRADED = re.compile(r"(?:trace|trivial|mild|moderate|severe|functional|[轻中重]度) ?$", re.IGNORECASE)


def _fields(match: re.Match[str], _: object) -> Fields | None:
    if re.match(_NO_EXAMINATION, match.string[match.end() :], re.IGNORECASE):
        return None
    if match[0].upper() == "MR" and (_GRADED.search(match.string, 0, match.start()) or _OF_VALVES.search(match.string)):
        return None
    # Among other words, these are a complete response and a diagnosis.
    if match[0] in ("CR", "DX") and match[0] != match.string:
        return None
    named = re.findall(_NAME, match[0], re.IGNORECASE)
    found = (codes for name in named for codes, names in _NAMES.items() if re.fullmatch(names, name, re.IGNORECASE))
    return {"modalities": [code for codes in found for code in codes]}


_LIST = rf"(?:{_NAME})(?: ?(?:or|and|/|、|或者?|和) ?(?:{_NAME}))*"
RULES = [Rule("modality", words(rf"{_LIST}(?: (?:scan|exam|examination|image)s?| stud(?:y|ies)|检查)?"), _fields)]
