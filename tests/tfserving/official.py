"""The official stubs as the other side. It imports TensorFlow, so it runs in its own process.

`official.py HOST:PORT` calls that server, starts one of its own, prints what it saw and its port as
a line of JSON, and serves until its input ends.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

STRINGS = (tf.string, [None])
INPUTS = {
    "plain": {"examples": STRINGS},
    "column": {"examples": (tf.string, [None, 1])},
    "two_inputs": {"a": STRINGS, "model_input": STRINGS},
    "floats": {"model_input": (tf.float32, [None, 4])},
    "scalar": {"model_input": (tf.string, [])},
}
TYPES = [tf.float16, tf.bfloat16, tf.float32, tf.float64, tf.int8, tf.int32, tf.int64, tf.bool]


class Service(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    """The model's name picks the behaviour."""

    def GetModelStatus(self, request, context):
        name = request.model_spec.name
        if name == "dispatcher":
            return super().GetModelStatus(request, context)  # not implemented
        if name == "absent" or request.model_spec.version.value not in (0, 7):
            context.abort(grpc.StatusCode.NOT_FOUND, f"Could not find any versions of model {name}")
        reply = get_model_status_pb2.GetModelStatusResponse()
        reply.model_version_status.add(version=6, state="END").status.error_message = "unloaded"
        reply.model_version_status.add(
            version=7, state="LOADING" if name == "cold" else "AVAILABLE"
        )
        return reply

    def GetModelMetadata(self, request, context):
        assert list(request.metadata_field) == ["signature_def"]
        name, known = request.model_spec.name, get_model_metadata_pb2.SignatureDefMap()
        signature = known.signature_def["other" if name == "unsigned" else "serving_default"]
        for key, (dtype, shape) in INPUTS.get(name, INPUTS["plain"]).items():
            signature.inputs[key].dtype = dtype.as_datatype_enum
            signature.inputs[key].tensor_shape.CopyFrom(tf.TensorShape(shape).as_proto())
        for dtype in [*TYPES, tf.string, *[tf.variant] * (name == "variant")]:
            signature.outputs[dtype.name].dtype = dtype.as_datatype_enum
        reply = get_model_metadata_pb2.GetModelMetadataResponse()
        reply.metadata["signature_def"].Pack(known)
        return reply

    def Predict(self, request, context):
        name, records = request.model_spec.name, tf.make_ndarray(request.inputs["examples"])
        assert records.ndim == 1 + (name == "column")
        records = records.ravel()[: -1 if name == "short" else None]
        if name == "full":
            context.abort(grpc.StatusCode.UNAVAILABLE, "The batch scheduling queue is full")
        reply = predict_pb2.PredictResponse()
        reply.outputs["string"].CopyFrom(tf.make_tensor_proto(records))
        for dtype in TYPES[name == "lacking" :]:
            lengths = np.array([[len(each)] for each in records]).astype(dtype.as_numpy_dtype)
            reply.outputs[dtype.name].CopyFrom(tf.make_tensor_proto(lengths))
        return reply


def call(address):
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    predictions = prediction_service_pb2_grpc.PredictionServiceStub(channel)

    def predict(inputs, only=(), shaped=True, **spec):
        request = predict_pb2.PredictRequest(
            model_spec={"name": "tiny", **spec}, output_filter=only
        )
        for key, values in inputs.items():
            request.inputs[key].CopyFrom(tf.make_tensor_proto(values))
            if not shaped:
                request.inputs[key].ClearField("tensor_shape")
        try:
            reply = predictions.Predict(request, timeout=60)
        except grpc.RpcError as error:
            return f"{error.code().name}: {error.details()}"
        outputs = {key: repr(tf.make_ndarray(t).tolist()) for key, t in reply.outputs.items()}
        return {"version": reply.model_spec.version.value, **outputs}

    spec, good = {"name": "tiny"}, {"model_input": [b"1.5\xff", b"nan"]}
    status = model_service_pb2_grpc.ModelServiceStub(channel).GetModelStatus(
        get_model_status_pb2.GetModelStatusRequest(model_spec=spec), timeout=60
    )
    metadata = predictions.GetModelMetadata(
        get_model_metadata_pb2.GetModelMetadataRequest(
            model_spec=spec, metadata_field=["signature_def"]
        ),
        timeout=60,
    )
    known = get_model_metadata_pb2.SignatureDefMap()
    assert metadata.metadata["signature_def"].Unpack(known)
    signature = known.signature_def["serving_default"]
    return {
        "status": [[v.version, v.State.Name(v.state)] for v in status.model_version_status],
        "signature": {
            key: [tf.as_dtype(info.dtype).name, tf.TensorShape(info.tensor_shape).as_list()]
            for key, info in (*signature.inputs.items(), *signature.outputs.items())
        },
        "all": predict(good),
        "shapeless": predict(good, shaped=False),
        "filtered": predict(good, ["score"], version={"value": 3}),
        "errors": [
            predict(good, name="x"),
            predict(good, version={"value": 4}),
            predict(good, signature_name="x"),
            predict(good, ["x"]),
            predict({"x": [b"1"]}),
            predict({"model_input": [1.0]}),
            predict({"model_input": [b"abc"]}),
        ],
    }


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor(2))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Service(), server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(json.dumps({"port": port, **call(sys.argv[1])}), flush=True)
    sys.stdin.read()
