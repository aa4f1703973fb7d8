"""`python scoring.py MODEL...` prints, as JSON, what each SavedModel does with some records."""

import json
import sys

sys.modules.update(keras=None, scipy=None)  # TensorFlow starts sooner without them
import tensorflow as tf  # noqa: E402

RECORDS = [f"{n},{(n * 7 + 3) % 200}" for n in range(0, 200, 10)]
found = {}
for path in sys.argv[1:]:
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        meta = tf.compat.v1.saved_model.load(session, ["serve"], path)
        signature = meta.signature_def["serving_default"]
        records, score = signature.inputs["model_input"].name, signature.outputs["score"].name
        trace, options = tf.compat.v1.RunMetadata(), tf.compat.v1.RunOptions(trace_level=3)
        scores = session.run(score, {records: RECORDS}, options, trace)
        made = [
            output.tensor_description.shape.dim
            for device in trace.step_stats.dev_stats
            for node in device.node_stats
            for output in node.output
            if any(op in node.timeline_label for op in ("= Cast(", "= Mul(", "= _MklMul("))
        ]
        try:
            session.run(score, {records: ["1,200"]})
            refusal = None
        except tf.errors.InvalidArgumentError as error:
            refusal = error.message
    found[path] = {
        "scores": scores.ravel().tolist(),
        "most_rows_computed": max([dims[0].size for dims in made if dims] or [0]),
        "refusal": refusal,
    }
print(json.dumps(found))
