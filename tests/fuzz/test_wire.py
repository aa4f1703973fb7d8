"""What arrives on a socket, at the server and at the client: an answer or a clear refusal."""

import gzip
import json
import zlib
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import numpy as np
from support.fuzzing import damage_message, damaged_bytes, damaged_json, fuzz

from recqual.serving.client import replies
from recqual.serving.client.result import Outcome
from recqual.serving.client.tfserving import rest
from recqual.serving.client.tfserving.signature import Signature
from recqual.worker.brpc import echo
from recqual.worker.brpc.flags import parse_flags
from recqual.worker.brpc.frames import FrameError, encode_frame, take_frame
from recqual.worker.brpc.scores import pack_outputs
from recqual.worker.named_inputs import TensorInfo
from recqual.worker.server.baidu_std import BaiduStd
from recqual.worker.server.flags import ServerFlags
from recqual.worker.server.http_api import Http
from recqual.worker.server.pool import Job
from recqual.worker.server.predictor import Predictor, Servable
from recqual.worker.tfserving import tensors
from recqual.worker.tfserving.messages import message

FLAGS = parse_flags(ServerFlags, ["--model_path=/m/1"])[0]
# The parsers are under test, and pytest never imports TensorFlow.
INPUTS = {"model_input": TensorInfo("in:0", "string", [None])}
MODEL = SimpleNamespace(
    predict=lambda records: {"score": np.zeros((len(records), 1), "float32")},
    signature=lambda: (INPUTS, {}),
    explain=str,
    takes_text=False,
)
PREDICTOR = Predictor(MODEL, FLAGS)
SERVABLE = Servable(PREDICTOR, FLAGS)
CALLS = [
    ("/EchoService/Echo", {"message": "g=1"}),
    (f"/v1/models/{SERVABLE.name}:predict", {"instances": ["g=1", {"b64": "Zz0x"}]}),
    (f"/v1/models/{SERVABLE.name}/versions/1:predict", {"instances": [{"model_input": "g=1"}]}),
    (f"/v1/models/{SERVABLE.name}:predict", {"signature_name": "", "inputs": ["g=1"]}),
]
ARRAYS = [np.ones((2, 1), kind) for kind in ("float32", "float16", "int8", "uint64", "bool")]
ARRAYS.append(np.array([b"a", b"\xff"], object))


def snappy(data):
    """A literal, then a copy of its last four bytes."""
    return bytes([len(data) + 4, len(data) - 1 << 2]) + data + bytes([1, 4])


def damaged_frame(random, whole):
    meta, content = take_frame(bytearray(whole))
    if not meta.attachment_size:
        meta.compress_type = random.randrange(4)
        packers = [bytes, snappy, partial(gzip.compress, mtime=0), zlib.compress]
        content = packers[meta.compress_type](content)
    where = random.choice(["meta", "content", "content", "frame"])
    if where == "meta":
        damage_message(random, meta)
    frame = encode_frame(meta, damaged_bytes(random, content) if where == "content" else content)
    return damaged_bytes(random, frame) if where == "frame" else frame


def answers(protocol, random, stream):
    """The replies to a stream that arrives in two pieces."""
    buffer, cut = bytearray(), random.randint(0, len(stream))
    with suppress(FrameError):
        for piece in stream[:cut], stream[cut:]:
            buffer += piece
            while buffer and not getattr(protocol, "finished", False):
                if (taken := protocol.take(buffer)) is None:
                    break
                yield taken.run() if isinstance(taken, Job) else taken


@fuzz(200)
def test_a_damaged_frame_gets_a_whole_reply_or_none(random):
    request = echo.encode_request(7, b"g=1;t=2,2,2", checksum=random.random() < 0.2)
    for reply in answers(BaiduStd(PREDICTOR, "a:1", True), random, damaged_frame(random, request)):
        frame = take_frame(bytearray(reply))
        assert frame.meta.response.error_code or b"tf model infer" in echo.decode_content(frame)[0]


@fuzz(200)
def test_a_damaged_reply_has_scores_or_a_cause(random):
    meta = take_frame(bytearray(echo.encode_request(7, b"g=1"))).meta
    scores = pack_outputs({"score": random.choice(ARRAYS)})
    magic, index, data = scores.split(b"\n", 2)
    index = json.dumps(damaged_json(random, json.loads(index))).encode()
    whole = echo.encode_reply(meta, b"g=1", random.choice([b"", b"\n".join([magic, index, data])]))
    with suppress(FrameError):
        if frame := take_frame(bytearray(random.choice([whole, damaged_frame(random, whole)]))):
            reply = replies.read_reply(frame)
            assert bool(reply.cause) != (reply.outcome == Outcome.SUCCESS)


@fuzz(300)
def test_a_damaged_http_request_is_never_the_servers_fault(random):
    path, values = random.choice(CALLS)
    where = random.choice(["values", "body", "request"])
    body = json.dumps(damaged_json(random, values) if where == "values" else values).encode()
    body = damaged_bytes(random, body) if where == "body" else body
    request = b"POST %s HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (path.encode(), len(body), body)
    request = damaged_bytes(random, request) if where == "request" else request
    found = list(answers(Http(PREDICTOR, SERVABLE, "a:1"), random, request))
    assert all(reply[9:12] in (b"200", b"400", b"404") for reply in found)
    assert found or where == "request"


@fuzz(200)
def test_a_damaged_rest_reply_has_the_sent_values_or_a_cause(random):
    array, tensor = random.choice(ARRAYS), message("PredictResponse")().outputs["score"]
    tensors.fill_proto(tensor, array)
    sent = damaged_json(random, {"predictions": tensors.to_json("score", array), "error": "x"})
    signature = Signature(INPUTS, {"score": tensor.dtype})
    status = random.choice([200, 200, 200, 400])
    reply = rest.read_reply(signature, status, json.dumps(sent).encode(), 2, scores=True)
    assert bool(reply.cause) != (reply.outcome == Outcome.SUCCESS)
    if not reply.cause and array.dtype.kind in "iu":
        assert reply.outputs["score"].tolist() == sent["predictions"]


@fuzz(200)
def test_a_damaged_tensor_has_its_shape_or_is_refused(random):
    array, tensor = random.choice(ARRAYS), message("PredictResponse")().outputs["score"]
    tensors.fill_proto(tensor, array)
    if random.random() < 0.3:
        tensor.tensor_content = bytes(array.nbytes)
    damage_message(random, tensor)
    with suppress(ValueError):
        assert tensors.from_proto(tensor).shape == tuple(d.size for d in tensor.tensor_shape.dim)
