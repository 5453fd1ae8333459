"""Masks a JSON list of texts on stdin with Presidio's defaults. Runs in Presidio's own environment."""

import json
import sys
import time

import tldextract
from presidio_analyzer import AnalyzerEngine

# Presidio checks e-mail domains with tldextract, which would otherwise fetch its suffix list.
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())
analyzer = AnalyzerEngine()


def mask(text: str) -> str:
    pieces, position = [], 0
    for found in sorted(analyzer.analyze(text, language="en"), key=lambda found: found.start):
        if found.end > position:
            pieces += [text[position : found.start], "[MASKED]"]
            position = found.end
    return "".join(pieces) + text[position:]


texts = json.load(sys.stdin)
started = time.process_time()
json.dump({"outputs": [mask(text) for text in texts], "seconds": time.process_time() - started}, sys.stdout)
