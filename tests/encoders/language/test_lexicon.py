import random

import pytest

from encoders.language import load_language
from encoders.language.lexicon_files import CONCEPTS, HEADS
from encoders.language.words import is_han
from schemas.errors import Misconfigured
from tests.encoders.language.archive import language, read, report


def site_file(tmp_path, content):
    path = tmp_path / "site.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_every_concept_has_a_chinese_name():
    concepts = [entry for entry in language().lexicon.entries.values() if entry.kind in CONCEPTS]
    assert len(concepts) > 1000
    assert [entry.name for entry in concepts if not any(map(is_han, entry.label_zh))] == []


def test_no_term_swallows_the_negation_before_it():
    terms = [term for entry in language().lexicon.entries.values() if entry.kind in HEADS for term in entry.terms]
    texts = [cue + term for term in terms for cue in (("无", "未见") if is_han(term) else ("no ",))]
    text = "。".join(random.Random(0).sample(texts, 2000))
    findings = read(text).findings
    assert [text[f.start : f.end] for f in findings if f.assertion != "absent" and f.concept != "normal"] == []


def test_a_site_adds_entries_and_synonyms(tmp_path):
    path = site_file(tmp_path, "\ufeff[finding]\npeliosis | 紫癜病 | lesion @ liver  # ours\npneumothorax; pntx |\n")
    extended = load_language([path])
    peliosis, pneumothorax = extended.read_report(report("紫癜病。No pntx.")).findings
    assert (peliosis.concept, peliosis.sites, peliosis.broader) == ("peliosis", ("liver",), ("lesion",))
    assert (pneumothorax.concept, pneumothorax.assertion) == ("pneumothorax", "absent")
    assert extended.fingerprint != language().fingerprint == load_language().fingerprint


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("peliosis | 紫癜病", 1),
        ("# ours\n[findings]", 2),
        ("[finding]\npeliosis", 2),
        ("[finding]\n | 紫癜病", 2),
        ("[finding]\npeliosis; --- | 紫癜病", 2),
        ("[finding]\n\npeliosis | 紫癜病 | no such parent", 3),
        ("[finding]\npeliosis | 紫癜病 | lesion @ cyst", 2),
        ("[finding]\npeliosis | 紫癜病 | = lesion", 2),
        ("[finding]\npeliosis | 气胸", 2),
        ("[finding]\nliver | ", 2),
        ("[finding]\nlesion | | nodule", 2),
        ("[side]\nmiddle | 中间", 2),
        ("[shorthand]\nxyz | ", 2),
        ("[finding]\npeliosis | 紫癜病".encode("gbk"), 2),
    ],
)
def test_a_faulty_site_lexicon_is_refused_by_file_and_line(tmp_path, content, line):
    with pytest.raises(Misconfigured, match=rf"site\.txt, line {line}:"):
        load_language([site_file(tmp_path, content)])


def test_a_missing_site_lexicon_is_refused(tmp_path):
    with pytest.raises(Misconfigured, match=r"gone\.txt"):
        load_language([tmp_path / "gone.txt"])
