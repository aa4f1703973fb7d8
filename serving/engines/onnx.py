"""recqual's own server, with the ONNX Runtime of the mode's Python in place of TensorFlow."""

from recqual.core.config.modes import Mode
from recqual.serving.engines.embedded import Embedded


class Onnx(Embedded):
    name = "onnx"

    @staticmethod
    def runs(mode: Mode) -> bool:
        return bool(mode.onnx)

    @property
    def why_no_worker(self) -> str | None:
        return f"ONNX Runtime runs {self.mode.label}, and cannot time a node alone. Use -m timeline"
