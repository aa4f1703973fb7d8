"""`outputs.py FOLDER` exports models with several kinds of output, each with wrong copies."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
X, USERS = rng.normal(size=600).round(3), rng.integers(1, 90, 600)
TABLE, ITEMS = (rng.normal(size=shape).astype(np.float32) for shape in [(100, 8), (8, 200)])
rows = "".join(f"{x},{user}\n" for x, user in zip(X, USERS, strict=True))
(folder / "traffic.csv").write_text(f"x,user\n{rows}")


def save(name, outputs):
    @tf.function(
        input_signature=[tf.TensorSpec([None], name="x"), tf.TensorSpec([None], tf.int64, "user")]
    )
    def serve(x, user):
        return outputs(tf.tanh(tf.gather(TABLE, user) + x[:, None] / 4), x, user)

    tf.saved_model.save(tf.Module(), str(folder / name), {"serving_default": serve})


def is_rare(x):
    return (x > 2) & (x < 5)


def top(hidden, is_wrong):
    scores, ids = tf.math.top_k(hidden @ ITEMS, 5)
    last = tf.where(is_wrong[:, None], 200, ids[:, 4:])
    return {"scores": scores, "ids": tf.concat([ids[:, :4], last], 1)}


def heads(hidden, x, ctr_off=0.0, class_off=0, is_masked=True):
    return {
        "ctr": tf.sigmoid(hidden[:, 0]) + ctr_off,
        "price": 1e5 * (2 + hidden[:, 1]),
        "class": tf.argmax(hidden, 1) + class_off,
        "logit": tf.where(is_rare(x) & is_masked, -np.inf, hidden[:, 2]),
    }


def without_user_0(hidden, x, user):
    with tf.control_dependencies([tf.debugging.assert_positive(user)]):
        return heads(tf.identity(hidden), x)


save("top", lambda h, x, _: top(h, tf.zeros_like(x, bool)))
save("top_of_rare_rows", lambda h, x, _: top(h, is_rare(x)))
save("top_of_last_row", lambda h, x, _: top(h, tf.range(tf.size(x)) == tf.size(x) - 1))
save("heads", lambda h, x, _: heads(h, x))
save("wrong_ctr", lambda h, x, _: heads(h, x, ctr_off=0.015))
save("wrong_class", lambda h, x, _: heads(h, x, class_off=1))
save("unmasked", lambda h, x, _: heads(h, x, is_masked=False))
save("refusing", without_user_0)
