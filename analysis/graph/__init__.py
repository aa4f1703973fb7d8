"""A TensorFlow graph, read without TensorFlow and understood by its structure."""

from recqual.analysis.graph.files import find_saved_model
from recqual.analysis.graph.model import Graph, read_graph
from recqual.analysis.graph.nodes import Node
from recqual.analysis.graph.signatures import Signature, TensorInfo
from recqual.analysis.graph.sparse import SparseBoundary
from recqual.analysis.graph.state import Variable
from recqual.analysis.graph.tables import Table
from recqual.analysis.graph.weights import Layer

__all__ = [
    "Graph",
    "Layer",
    "Node",
    "Signature",
    "SparseBoundary",
    "Table",
    "TensorInfo",
    "Variable",
    "find_saved_model",
    "read_graph",
]
