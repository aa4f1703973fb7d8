"""`python optimise.py EXPORT`: build the kernel, and a copy of wd_dcn's export that uses it.

Both go to `build/` beside this file. Nothing here needs recqual: it stands for your own tools.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

HERE = Path(__file__).parent
BUILD = HERE / "build"


def compile_kernel() -> None:
    source, library = HERE / "sparse_product.cc", BUILD / "libsparse_product.so"
    flags = [*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags()]
    command = ["g++", "-shared", "-fPIC", "-O3", "-w", "-DNDEBUG", source, "-o", library, *flags]
    subprocess.run(command, check=True)


def rewrite(original: Path) -> None:
    """Each sparse product, its bias and its Relu become one node, under the Relu's name."""
    shutil.rmtree(BUILD / "fused", ignore_errors=True)
    file = Path(shutil.copytree(original, BUILD / "fused"), "saved_model.pb")
    saved = SavedModel.FromString(file.read_bytes())
    graph = saved.meta_graphs[0].graph_def
    nodes = {node.name: node for node in graph.node}
    for relu in [node for node in graph.node if node.op == "Relu"]:
        add = nodes[relu.input[0]]
        if (product := nodes[add.input[0]]).op == "SparseTensorDenseMatMul":
            relu.op = "FusedSparseLayer"
            relu.input[:] = [*product.input, add.input[1]]
            relu.attr.clear()
    file.write_bytes(saved.SerializeToString(deterministic=True))


if __name__ == "__main__":
    BUILD.mkdir(exist_ok=True)
    compile_kernel()
    rewrite(Path(sys.argv[1]))
