"""Whether an endpoint that returns no scores runs a model at all.

predictor_server without its model answers "success" to everything, and faster than any model could.
"""

import time
from collections.abc import Sequence

from recqual.analysis.quoting import quoted
from recqual.analysis.tsv import Records
from recqual.core.errors import ProcessError
from recqual.serving.client.replies import NO_SUFFIX, RequestError
from recqual.serving.client.result import Outcome
from recqual.serving.engines.server import Client, Server

_MALFORMED = b"fail"  # neither `key=values`, nor a number, nor a tf.Example
_RECORDS = 100
# Far more than cutting a message into lines takes. Chance gives 13 of 15 in 1 run of 270.
_LEAST_EXTRA_S, _PAIRS, _LEAST_COSTLIER = 0.0003, 15, 13


def lacks_sign_of_a_model(server: Server, records: Records) -> str | None:
    """Why its replies show nothing. None if it scores, refuses nonsense or works on each record."""
    with server.connect() as client:
        if client.predict([records[0]]) is not None:
            return None
        reply = getattr(client.caller, "last_reply", None)
        if reply and not reply.confirmed:
            raise ProcessError(f"its reply {NO_SUFFIX}")
        try:
            client.caller.predict([_MALFORMED])
            if _costs_more_for_more(client, records.batch(0, _RECORDS)):
                return None
        except RequestError as error:
            if error.outcome == Outcome.INFERENCE_FAILED:
                return None
            raise ProcessError(
                f"{server.mode.url} failed on a malformed record, which was sent to see whether "
                f"it runs a model: {quoted(error)}"
            ) from None
    return (
        f"nothing shows that {server.mode.url} runs a model. It returns no scores, accepts a "
        f"malformed record, and takes no longer for {_RECORDS} records than for one. "
        "Look for `load from SavedModel fail` in its log"
    )


def _costs_more_for_more(client: Client, records: Sequence[bytes]) -> bool:
    """The single record is as long as all together, so that the network costs both the same."""

    def seconds(request: Sequence[bytes]) -> float:
        began = time.perf_counter()
        client.caller.predict(request)
        return time.perf_counter() - began

    extra_s = [seconds(records) - seconds([b";".join(records)]) for _ in range(_PAIRS)]
    return sum(each > _LEAST_EXTRA_S for each in extra_s) >= _LEAST_COSTLIER
