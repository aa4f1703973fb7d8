"""The connection that sends one request at a time."""

import pytest
from support.fake_server import FakeServer, fake_scores
from support.recordings import FRAMES, RECORDS, scripted

from recqual.serving.client.blocking import Connection, RequestError


def test_a_connection_gives_scores_or_none():
    with FakeServer() as server, Connection(server.address, 20) as connection:
        for records in RECORDS, [record.decode() for record in RECORDS]:
            assert connection.predict(records)["score"].tolist() == fake_scores(RECORDS).tolist()
        with pytest.raises(RequestError, match=r"fail!.*the pretend model refuses"):
            connection.predict([b"fail"])
        for record in b"", b"a\nb":
            with pytest.raises(RequestError, match="cannot carry"):
                connection.predict([b"a", record])
    with FakeServer(scores=False) as server, Connection(server.address, 20) as connection:
        assert connection.predict(RECORDS) is None
        with pytest.raises(RequestError, match=r'fail!"$'):
            connection.predict([b"fail"])


def test_a_connection_names_each_fault(dead_port):
    with pytest.raises(RequestError, match="Connection refused"):
        Connection(dead_port, 20).predict(RECORDS)
    with FakeServer(silent_after=0) as server, pytest.raises(RequestError, match="timeout=200ms"):
        Connection(server.address, 0.2).predict(RECORDS)
    with FakeServer(crash_after_requests=0) as server, pytest.raises(RequestError, match="Lost"):
        Connection(server.address, 20).predict(RECORDS)
    with (
        scripted(bytes.fromhex(FRAMES["response_batch1"])) as (address, _),
        pytest.raises(RequestError, match="another request"),
    ):
        Connection(address, 20).predict(RECORDS)


@pytest.mark.parametrize("record", [RECORDS[0], RECORDS[0].decode()])
def test_a_lone_record_is_not_taken_for_a_list(record, dead_port):
    with pytest.raises(TypeError, match="a list of records"):
        Connection(dead_port, 20).predict(record)
