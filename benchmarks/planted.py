"""The faults that `benchmarks.faults` plants, and the right changes that must not be blamed."""

from typing import NamedTuple

LIBRARY = "libplanted.so"


class Planted(NamedTuple):
    family: str
    change: str  # one of programs/plant.py, and after a colon the slip of its kernel
    needs: str | None  # what the smallest wrong request needs. None: it is right


PLANTED = {
    "vector_tail": Planted("wd_dcn", "sparse:vector_tail", "any request"),
    "empty_row": Planted("wd_dcn", "sparse:empty_row", "a record"),
    "last_slot": Planted("wd_dcn", "sparse:last_slot", "a record"),
    "row_in_a_byte": Planted("wd_dcn", "sparse:row_in_a_byte", "a size"),
    "shared_scratch": Planted("wd_dcn", "sparse:shared_scratch", "overlap"),
    "wrapping_stamp": Planted("wd_dcn", "sparse:wrapping_stamp", "earlier requests"),
    "skips_repeats": Planted("wd_dcn", "mean:skips_repeats", "a record"),
    "long_list": Planted("wd_dcn", "mean:long_list", "a record"),
    "overflow": Planted("wd_dcn", "sigmoid:overflow", "a record"),
    "without_checks": Planted("wd_dcn", "without_checks", "a record"),
    "last_id": Planted("dlrm", "field:last_id", "a record"),
    "zero_is_padding": Planted("dlrm", "field:zero_is_padding", "a record"),
    "shard_edge": Planted("dlrm", "field:shard_edge", "a record"),
    "half_range": Planted("dlrm", "bottom:half_range", "a record"),
    "whole_last_block": Planted("dlrm", "top:whole_last_block", "a size"),
    "large_shape": Planted("dlrm", "top:large_shape", "a size"),
    "folded_bias": Planted("dlrm", "folded_bias", "any request"),
    "floats_in_half": Planted("dlrm", "floats_in_half", "a record"),
    "three_left_over": Planted("din_mmoe", "top:three_left_over", "a size"),
    "cache_without_tags": Planted("din_mmoe", "user:cache_without_tags", "earlier requests"),
    "unmasked_softmax": Planted("din_mmoe", "unmasked_softmax", "a record"),
    "unguarded_mean": Planted("din_mmoe", "unguarded_mean", "a record"),
    "right_sparse": Planted("wd_dcn", "sparse:reordered", None),
    "right_mean": Planted("wd_dcn", "mean:", None),
    "right_bottom": Planted("dlrm", "bottom:reordered", None),
    "right_rescaled": Planted("dlrm", "rescaled", None),
    "right_top": Planted("din_mmoe", "top:reordered", None),
    "right_sigmoid": Planted("din_mmoe", "sigmoid:", None),
}


def mode_tables(folder: str, names: list[str]) -> str:
    """For recqual.toml, of what programs/plant.py made in that folder."""
    return "".join(
        f'[modes.{name}]\nsaved_model = "{folder}/{name}"\nop_libraries = ["{folder}/{LIBRARY}"]\n'
        for name in names
    )
