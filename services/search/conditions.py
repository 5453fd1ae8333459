"""The conditions of typed words, such as "without hemorrhage", in rankings that compare something else."""

from collections.abc import Callable
from dataclasses import replace
from threading import Lock

from schemas.records.findings import ParsedQuery
from services.search.candidates import Retriever
from services.search.fusion import Scored
from services.search.rerank import Reranker
from stores.ledger.archive.studies import StudyRow


def keeping(retriever: Retriever, query: ParsedQuery, matching: Callable[[], list[Scored]]) -> Retriever:
    """A retriever that leaves out what a search by these words alone would strike out. `matching` is that search.

    A study without a report contradicts nothing, but it cannot hold a quoted phrase either.
    """
    if any(clause.kind == "phrase" and clause.wanted for clause in query.understood):
        holders = tuple(hit.study_id for hit in matching())
        return replace(retriever, study_filter=replace(retriever.study_filter, study_ids=holders))
    # A search by text confirms its rows in two threads.
    reranker, turn = Reranker(query, retriever.term_weights(query)[0]), Lock()

    def admits(row: StudyRow) -> bool:
        if not (report := row.study.report):
            return True
        with turn:
            if row.id not in reranker.seen:
                reranker.add(row.id, report, retriever.findings(row.id))
            return reranker.admits(row.id)

    return replace(retriever, admits=admits)
