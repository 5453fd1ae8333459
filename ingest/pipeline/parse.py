"""The parse stage: a spooled item becomes records to register, parts to parse in turn, or a reason for quarantine."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePath

from sqlalchemy import Connection

from ingest import formats
from ingest.formats.hl7v2.fragments import INCOMPLETE
from ingest.formats.manifest.rows import is_packed, read_row
from ingest.formats.tabular import fingerprints
from ingest.pipeline.fragments import join_fragments
from ingest.pipeline.register import register_instance, register_merge, register_note, register_report
from ingest.pipeline.spool import Arrival, accept, batches, item_id, origin_of
from ingest.pipeline.zipped_sets import claim_sets
from ingest.retention import refused_files
from ingest.retention.admission import is_barred
from runtime.context import Context
from schemas.errors import RejectedInput, SkippedInput
from schemas.messages import in_place_of
from schemas.records.identified import Exam, ImageNote, Instance, Origin, Part, PatientMerge, ReportVersion
from stores.ledger.intake import items
from stores.ledger.queue import jobs
from stores.metrics import ITEMS

_RECORDS_AT_ONCE = 50


def parse_items(context: Context, leased: Sequence[jobs.Job[str]]) -> None:
    with context.ledger.read() as db:
        found = items.get(db, [job.payload for job in leased])
    for job in leased:
        if context.stopping.is_set():
            return
        # An item can leave the spool between the lease and now.
        if found[job.payload].spool_key:
            parsing = _Parsing(context, job, found[job.payload])
            parsing.run()
            if parsing.has_fragments:
                join_fragments(context, found[job.payload].source)


def _part_size(record: formats.Record) -> int:
    return len(record.content) if isinstance(record, Part) else 0


class _Parsing:
    """Registering a record twice changes nothing, so a long table goes in short transactions and may be begun again."""

    def __init__(self, context: Context, job: jobs.Job[str], item: items.Item) -> None:
        self._context, self._job, self._item = context, job, item
        self._origin = origin_of(context.vault, item)
        self._parts: set[str] = set()
        self._refusals: list[str] = []
        self._skips: list[str] = []
        self._records = 0
        self.has_fragments = False

    def run(self) -> None:
        context = self._context
        content = context.vault.unseal_bytes(context.objects.get(self._item.spool_key or ""))
        try:
            for batch in batches(self._read(content), _RECORDS_AT_ONCE, _part_size):
                if isinstance(batch[0], Instance):
                    return self._close(items.State.HELD, instance=batch[0])
                if context.stopping.is_set():
                    return None
                self._register(batch, content)
        except SkippedInput as skip:
            return self._close(items.State.SKIPPED, str(skip))
        except RejectedInput as refusal:
            self._refusals.append(str(refusal))
        if self._refusals and self._names_barred_patient(content):
            bare = refused_files.bare_origin(self._origin, content, self._refusals[0])
            return self._close(items.State.QUARANTINED, refused_files.NOT_KEPT, bare=bare)
        if self._refusals:
            return self._close(items.State.QUARANTINED, in_place_of(self._item.reason, self._refusals[0]))
        if self._skips and len(self._skips) == self._records:
            return self._close(items.State.SKIPPED, self._skips[0])
        return self._close(items.State.DONE)

    def _read(self, content: bytes) -> Iterator[formats.Record]:
        dialect, name = formats.Dialect.of(self._origin.source), PurePath(self._origin.name).name
        if is_packed(content):
            return read_row(content, dialect, self._is_barred)
        return formats.read(content, name, dialect, partial(claim_sets, self._context, dialect))

    def _is_barred(self, exam: Exam) -> bool:
        with self._context.ledger.read() as db:
            return is_barred(db, self._context.vault, self._context.settings, exam)

    def _names_barred_patient(self, content: bytes) -> bool:
        ledger, vault, settings = self._context.ledger, self._context.vault, self._context.settings
        if not refused_files.is_anyone_barred(ledger, settings):
            return False
        return refused_files.names_barred_patient(ledger, vault, settings, content, self._origin.name)

    def _register(self, batch: Sequence[formats.Record], content: bytes) -> None:
        parts = [record for record in batch if isinstance(record, Part)]
        self.has_fragments |= any(part.refusal == INCOMPLETE for part in parts)
        # A faulty row, read again alone, is its own only part.
        self._refusals += [part.refusal for part in parts if part.content == content]
        arrivals = [
            Arrival(
                part.content,
                Origin(f"{self._origin.name}/{part.name}", self._origin.source),
                items.State.QUARANTINED if part.refusal else items.State.SPOOLED,
                part.refusal or None,
            )
            for part in parts
            if part.content != content
        ]
        if arrivals:
            self._parts.update(accept(self._context, arrivals, again=True, arrived_at=self._item.arrived_at))
        fresh: list[ReportVersion] = []
        vault, settings, arrived_at = self._context.vault, self._context.settings, self._item.arrived_at
        with self._context.ledger.write() as db:
            for record in batch:
                try:
                    if isinstance(record, ReportVersion):
                        if register_report(db, vault, settings, record, self._origin, arrived_at):
                            fresh.append(record)
                    elif isinstance(record, PatientMerge):
                        register_merge(db, vault, settings, record, self._origin.source, arrived_at)
                    elif isinstance(record, ImageNote):
                        register_note(db, vault, record, arrived_at)
                except SkippedInput as skip:
                    self._skips.append(str(skip))
                except RejectedInput as refusal:
                    self._refusals.append(str(refusal))
            self._records += len(batch)
            self._follow_corrections(db, parts, fresh)

    def _follow_corrections(self, db: Connection, parts: Sequence[Part], fresh: Sequence[ReportVersion]) -> None:
        """A refused row leaves the quarantine once its report has come in a form that can be read."""
        vault = self._context.vault
        rows = {item_id(vault, part.content): vault.key("row", part.fingerprint) for part in parts if part.fingerprint}
        items.note_fingerprints(db, rows)
        if fresh and items.any_fingerprints(db):
            keys = [vault.key("row", each) for report in fresh for each in fingerprints.of_report(report)]
            items.forget_corrected(db, keys, self._item.arrived_at)

    def _close(
        self,
        state: items.State,
        reason: str | None = None,
        instance: Instance | None = None,
        bare: Origin | None = None,
    ) -> None:
        with self._context.ledger.write() as db:
            if not jobs.finish(db, self._job):
                return
            items.settle(db, [self._item.id], state, reason)
            if bare:
                items.strip(db, self._item.id, refused_files.NOT_KEPT, self._context.vault.seal(bare))
            if instance:
                vault, settings = self._context.vault, self._context.settings
                register_instance(db, vault, settings, instance, self._origin.source, self._item)
            else:
                items.set_parts(db, self._item.id, self._parts)
        ITEMS.labels("read", state).inc()
