"""C-ECHO and C-STORE (PS3.4 annexes A and B). An instance is stored as it came, undecoded."""

import socket
from typing import Any

from pydicom import Dataset
from pynetdicom import AE, _config, evt
from pynetdicom.events import Event
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from ingest.intake import Origin
from ingest.listeners.gate import Gate, is_listed
from ingest.listeners.receiving import Outcome, check_instance, receive
from ingest.site import Site
from schemas.settings import Source
from schemas.settings.network import DicomListener, DicomPull

MAX_ASSOCIATIONS = 64
MAX_PDU_BYTES = 2**20
STATUSES = {Outcome.STORED: 0x0000, Outcome.IGNORED: 0x0000, Outcome.REFUSED: 0xC000, Outcome.TRY_AGAIN: 0xA700}

# Every storage class, in the first transfer syntax that the sender proposes: it never has to transcode.
_config.UNRESTRICTED_STORAGE_SERVICE = True
_config.LOG_HANDLER_LEVEL = "none"


class _Reader:
    """In place of pynetdicom's own, which reads 4 KiB at a time and takes a PDU or an instance of any size."""

    def __init__(self, connection: socket.socket, limit: int) -> None:
        self._connection, self._limit = connection, limit
        self._unanswered = 0

    def recv(self, size: int) -> bytearray:
        self._unanswered += size
        if size > MAX_PDU_BYTES or self._unanswered > self._limit:
            raise OSError("over the limit")
        data = bytearray(size)
        rest = memoryview(data)
        while rest and (count := self._connection.recv_into(rest)):
            rest = rest[count:]
        return data[: size - len(rest)] if rest else data

    def answered(self, _: Event) -> None:
        self._unanswered = 0


class DicomServer(Gate, ThreadedAssociationServer):
    def __init__(self, site: Site, listener: DicomListener) -> None:
        self._site, self._source = site, listener
        ae = AE(listener.ae_title)
        ae.add_supported_context(Verification)
        ae.require_called_aet, ae.maximum_associations, ae.maximum_pdu_size = True, MAX_ASSOCIATIONS, MAX_PDU_BYTES
        ae.acse_timeout = ae.network_timeout = listener.timeout_seconds
        handlers: list[Any] = [(evt.EVT_CONN_OPEN, self._opened), (evt.EVT_REQUESTED, self._requested)]
        handlers += [(evt.EVT_REJECTED, self._rejected), (evt.EVT_C_STORE, self._store)]
        address = (listener.host, listener.port)
        super().__init__(ae, address, ae.ae_title, ae.supported_contexts, evt_handlers=handlers, listener=listener)
        ae._servers.append(self)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        """The association outlives this thread, and closes its own socket."""
        ThreadedAssociationServer.process_request_thread(self, request, client_address)

    def _opened(self, event: Event) -> None:
        transport: Any = event.assoc.dul.socket
        reader = _Reader(transport.socket, self._site.settings.max_file_bytes)
        transport.recv = reader.recv
        event.assoc.bind(evt.EVT_DIMSE_SENT, reader.answered)

    def _requested(self, event: Event) -> None:
        sender: Any = event.assoc.requestor
        if not is_listed(self._source, sender.address, sender.primitive.calling_ae_title):
            # PS3.8 table 9-21: permanent, by the service user, calling AE title not recognised.
            event.assoc.acse.send_reject(1, 1, 3)
            self._rejected(event)
            event.assoc.kill()

    def _rejected(self, event: Event) -> None:
        sender: Any = event.assoc.requestor
        titles = f"{sender.primitive.calling_ae_title!r} calling {sender.primitive.called_ae_title!r}"
        self.complain(f"The association from {sender.address}, {titles}, was rejected.")

    def _source_of(self, event: Event) -> Source:
        """What a pull has asked for is that pull's, with its department, issuer and encoding."""
        if getattr(event.request, "MoveOriginatorApplicationEntityTitle", None) == self.ae_title:
            route = (self._source.name, event.assoc.requestor.ae_title)
            for pull in self._site.settings.pulls:
                if isinstance(pull, DicomPull) and (pull.listener, pull.ae_title) == route:
                    return pull
        return self._source

    def _store(self, event: Event) -> Dataset | int:
        sender = event.assoc.requestor
        origin = Origin(f"dicom://{sender.ae_title}@{sender.address}/instance.dcm", self._source_of(event))
        verdict = receive(self._site, event.encoded_dataset(), origin, check_instance)
        if not (status := STATUSES[verdict.outcome]):
            return status
        self.complain(f"An instance from {sender.address} was refused. {verdict.reason}")
        answer = Dataset()
        answer.Status, answer.ErrorComment = status, verdict.reason[:64]
        return answer
