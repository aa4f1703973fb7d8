"""Files for the store's tests."""

import random

TOKEN = "planted-token-5f1c9a7e2b"


def model(prefix, seed=0, size=9000):
    """The files of a SavedModel, as far as a store can tell."""
    return {
        f"{prefix}/saved_model.pb": b"graph %d" % seed,
        f"{prefix}/variables/variables.index": b"index",
        f"{prefix}/variables/variables.data-00000-of-00001": random.Random(seed).randbytes(size),
    }


def lay_out(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def contents(folder):
    """Every file that is not hidden."""
    names = (str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    return {name: (folder / name).read_bytes() for name in names if "/." not in f"/{name}"}
