"""What counts as the same work: the declaration, and a version of the generator that makes it.

The text of a generator decides only whether a cached artifact is made again.
All that keeps today's digests equal to those in stored runs is here.
"""

import ast
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from recqual.builders.cache import Receipt, version_of
from recqual.hosts import staging
from recqual.worker.features import Feature

# Give one a new value, such as "2", when its generator's output changes: the golden outputs of
# tests/project/test_released_work.py tell when. These are the text digests of release 0.1.0.
TSV_VERSION = "d8a87ab20873"
MODEL_VERSION = "db8476a2e980"
VARIANT_VERSION = "e689b5df59ca"

# What worker/golden.py draws with these versions, for a TSV and for training.
_GOLDEN_DRAWS = ("17165f3f9c5d", "d3fa85f0de8b")

# Release 0.1.0 knew a family by its text. Here is that digest for each packaged family's code.
_RELEASED_FAMILIES = {
    "3a6e86b2fee8": "f5ccaadf3c29",  # bst_mmoe
    "761a6419639a": "a7cd9bf735d3",  # deepfm
    "d2e59b7470fa": "18f8993e8cf7",  # din_mmoe
    "13105e648976": "24a1e1e308bc",  # dlrm
    "b19e5bb78a1c": "983be20a97c3",  # dssm
    "01def107d937": "fd1eb3edb574",  # imagenet_cnn
    "01c0153a4477": "44f6c46648dd",  # wd_dcn
    "27ea00f5c2d2": "3e5fadb49663",  # wide_and_deep
}


def tsv_work(recipe: Mapping[str, Any], draws: str) -> str:
    return _with_draws({**recipe, "generator": TSV_VERSION}, draws)


def model_work(settings: Mapping[str, Any], family_digest: str, draws: str | None) -> str:
    """`draws` is None for a build of release 0.1.0, which did not record them."""
    recipe = {"settings": settings, "family": family_digest, "worker": MODEL_VERSION}
    return _with_draws(recipe, draws)


def work_by_text(receipt: Receipt) -> str:
    """The digest by which stored runs of release 0.1.0 know the same build."""
    recipe = receipt["recipe"]
    return model_work(recipe["settings"], recipe["family"], receipt.get("draws"))


def feature_recipe(feature: Feature) -> dict[str, Any]:
    """Keys that release 0.1.0 lacked count only if they are set, so its work stays alike."""
    later = ("least", "length_of", "characters")
    values = asdict(feature) | {"role": "", "branch": ""}
    return {key: value for key, value in values.items() if value or key not in later}


def variant_work(original_work: str | None, recipe: Mapping[str, Any]) -> str | None:
    return original_work and version_of([original_work, {**recipe, "code": VARIANT_VERSION}])


def code_digest(sources: staging.Sources) -> str:
    """Of what a family's files do, whatever their comments, docstrings and layout."""
    digest = staging.digest({name: _code(name, text) for name, text in sources.items()})
    return _RELEASED_FAMILIES.get(digest, digest)


def _with_draws(recipe: Mapping[str, Any], draws: str | None) -> str:
    return version_of(recipe if draws in (None, *_GOLDEN_DRAWS) else [recipe, draws])


def _code(name: str, text: bytes) -> bytes:
    try:
        return ascii(_plain(ast.parse(text))).encode() if name.endswith(".py") else text
    except (SyntaxError, ValueError, RecursionError):  # it may suit the Python that builds it
        return text


def _plain(node: Any) -> Any:
    """Unlike `ast.dump`, it leaves out the empty fields that each new Python adds."""
    if isinstance(node, list):
        return [_plain(each) for each in node if not _is_remark(each)]
    if not isinstance(node, ast.AST):
        return node
    fields = ((name, _plain(value)) for name, value in sorted(ast.iter_fields(node)))
    return type(node).__name__, [field for field in fields if field[1] not in (None, [])]


def _is_remark(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
