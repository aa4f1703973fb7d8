"""Families that release 0.1.0 shipped import these names from here, in their tests."""

from recqual.serving.engines.worker import Predictor as Predictor
from recqual.serving.engines.worker import Refused as Refused
