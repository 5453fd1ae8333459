"""Extracts findings and terms from reports, and parses queries, in Chinese and English."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from encoders.language.cohort_phrase import read_phrase
from encoders.language.lexicon_files import read_entries
from encoders.language.lexicon_index import Lexicon
from encoders.language.query_parser import read_query
from encoders.language.report_parser import parse_report
from encoders.language.sightings import sightings_of
from encoders.language.signs import described_diagnoses
from encoders.language.spelling import Speller
from encoders.language.statements import statements_of
from encoders.language.suggestions import Suggester
from encoders.language.words import FOLDING
from schemas.records.findings import ExtractedFindings, ParsedQuery
from schemas.records.statements import Phrase, Reading, Suggestion
from schemas.records.study import Facts, Report

__all__ = ["Language", "load_language"]
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Language:
    lexicon: Lexicon
    speller: Speller
    suggester: Suggester
    fingerprint: str
    """Changes with the lexicon and the rules: findings that were stored under another one are out of date."""

    def read_report(self, report: Report, facts: Facts | None = None) -> ExtractedFindings:
        """The study's body parts place the findings that the report and its title do not."""
        return parse_report(self.lexicon, report, facts.body_parts if facts else ()).extracted

    def read(self, report: Report, facts: Facts | None = None) -> Reading:
        """The findings, the statements by which cohorts are counted, and the lesions to follow over time."""
        parsed = parse_report(self.lexicon, report, facts.body_parts if facts else ())
        statements = statements_of(self.lexicon, report, parsed)
        sightings = sightings_of(self.lexicon, report.text, parsed.extracted.findings, statements)
        statements += tuple(described_diagnoses(self.lexicon, parsed, statements))
        return Reading(parsed.extracted, statements, sightings)

    def read_phrase(self, text: str) -> Phrase:
        return read_phrase(self.lexicon, text)

    def suggest(self, typed: str, limit: int = 10) -> list[Suggestion]:
        return self.suggester.suggest(typed, limit)

    def read_query(self, text: str) -> ParsedQuery:
        return read_query(self.lexicon, self.speller, text)


def load_language(site_files: Sequence[Path] = ()) -> Language:
    built_in = sorted((_HERE / "lexicon").glob("*.txt"))
    lexicon = Lexicon(
        (entry for path in built_in for entry in read_entries(path)),
        (entry for path in site_files for entry in read_entries(path)),
    )
    # The rules' own source is hashed, so that no change to them can go without a new fingerprint.
    rules = [*sorted(_HERE.glob("*.py")), _HERE.parent / "sparse.py"]
    digest = hashlib.sha256(repr(FOLDING).encode())
    for path in (*rules, *built_in, *site_files):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return Language(lexicon, Speller(lexicon), Suggester(lexicon), digest.hexdigest()[:16])
