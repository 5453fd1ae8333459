"""PostgreSQL behind a relay that can stop passing bytes on while its sockets stay open, as a frozen server's do."""

import select
import socket
import socketserver
import threading
from contextlib import closing, suppress

import pytest
from sqlalchemy import make_url

from schemas.errors import Unavailable
from stores.ledger import Ledger, deadline
from tests.sites import production_stores


@pytest.fixture
def relayed(monkeypatch):
    """A ledger, and the event that lets its relay work."""
    monkeypatch.setattr(deadline, "SILENCE_SECONDS", 0.1)
    (flowing := threading.Event()).set()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection((url.host, url.port)) as server:
                other = {server: self.request, self.request: server}
                while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                    flowing.wait()
                    other[source].sendall(data)

    with production_stores() as stores, socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        url = make_url(stores["database_url"])
        threading.Thread(target=relay.serve_forever).start()
        address = url.set(host="127.0.0.1", port=relay.server_address[1]).render_as_string(hide_password=False)
        with closing(Ledger(address)) as ledger:
            yield ledger, flowing
        flowing.set()
        relay.shutdown()


def test_a_long_statement_is_not_cut_short(relayed):
    ledger, _ = relayed
    with ledger.read() as db:
        assert db.exec_driver_sql("SELECT 7 FROM pg_sleep(1)").scalar() == 7


@pytest.mark.long
def test_a_frozen_server_is_an_outage_for_open_and_new_connections_until_it_thaws(relayed):
    ledger, flowing = relayed
    with pytest.raises(Unavailable, match="did not answer in time"), ledger.read() as db:
        flowing.clear()
        db.exec_driver_sql("SELECT 1")
    with pytest.raises(Unavailable, match="did not answer in time"), ledger.read():
        pass
    flowing.set()
    with ledger.read() as db:
        assert db.exec_driver_sql("SELECT 7").scalar() == 7
