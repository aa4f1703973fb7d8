"""Print each dependency pinned to the lowest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path(__file__).parents[1].joinpath("pyproject.toml").read_text())["project"]
for requirement in (*project["dependencies"], *project["optional-dependencies"]["onnx"]):
    print(re.sub(r">=([^,]+).*", r"==\1", requirement))
