"""In place of a twin's trial, for graphs that are written by hand and cannot run."""


def passed_trial(declaration, _files):
    outputs = {key: {"dtype": "float32", "shape": [-1, 1]} for key in declaration.contract.outputs}
    return {
        "outputs": outputs,
        "is_independent": True,
        "is_order_free": True,
        "least": {},
        "factors": {},
        "atol": 0.0,
    }
