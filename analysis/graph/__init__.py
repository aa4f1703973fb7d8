"""A TensorFlow graph, read without TensorFlow and understood by its structure."""

from recqual.analysis.graph.files import find_model as find_model
from recqual.analysis.graph.files import find_saved_model as find_saved_model
from recqual.analysis.graph.model import Graph as Graph
from recqual.analysis.graph.model import read_graph as read_graph
from recqual.analysis.graph.nodes import Node as Node
from recqual.analysis.graph.signatures import TensorInfo as TensorInfo
from recqual.analysis.graph.sparse import SparseBoundary as SparseBoundary
from recqual.analysis.graph.state import Variable as Variable
from recqual.analysis.graph.tables import Table as Table
from recqual.analysis.graph.weights import Layer as Layer
