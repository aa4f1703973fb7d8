"""What each faulty export must fail, with a pattern for the message. All else must stay green."""

_BOTH_CASES = ("usual", "full")


def _nonzeros(usual, full):
    return {
        "nonzeros_come_from_filled_slots[usual]": rf"49 ids of `t` should give 588 .* have {usual}",
        "nonzeros_come_from_filled_slots[full]": rf"139 ids of `t` should give 1668 .* have {full}",
    }


# The graph's file alone shows these. Faults that share an export are joined by `+`.
IN_THE_FILE = {
    "bias_add+table_concat+extra_signature+input_key": {
        "op_count[BiasAdd]": r"1 live BiasAdd, the contract asks for 0 .*\n *live: dnn/fc2/biased",
        "biases_are_added_with_addv2": r"BiasAdd is live in dnn/fc2/biased\. Write `x \+ bias`",
        "no_embedding_table_feeds_a_concat": r"^emb_t feeds a concat",
        "no_embedding_table_is_read_whole": r"every request reads all of emb_t\n",
        "the_only_signature_is_serving_default": r"signatures are predict, serving_default",
        "the_only_input_key_is_model_input": r"the input keys are inputs;",
    },
    "dead_padding+table_read_whole+extra_tag+output_shape+fp16_table": {
        "op_count[MatMul]": r"6 live MatMul, the contract asks for 7 \(.*model.toml: contract.ops\)"
        r"\n *1 more is in the file but does not reach `score`: pad/MatMul",
        "no_embedding_table_is_read_whole": r"every request reads all of emb_t\n",
        "the_only_tag_is_serve": r"the tags are .*'gpu'",
        "outputs_are_as_declared": r"are score \[-1\], the contract asks for score \[-1, 1\]",
        "parameters_take_four_bytes": r"not stored in float32: emb_p \(float16\)",
    },
    "gradient+table_size+first_weights+input_tensor+truncated": {
        "no_training_node_is_exported": r"training nodes are exported: gradients/",
        "tables_have_their_declared_size": r"missing: \[2000, 12\]; not declared: \[1000, 12\]",
        "weight_shapes[SparseTensorDenseMatMul]": r"\[1668, 16\]; not declared: \[1668, 8\]",
        "the_input_is_a_batch_of_strings": r"input is examples:0 string \[-1\], not model_input",
        "storage_adds_up": r"the variable files do not add up\n.*variables\.data-00000-of-00001",
    },
}

_NOT_FINITE = r"values of `score` are NaN or infinite"
_NEIGHBOUR = r"a bad record changed its neighbour's score: `score` is "
_UNSTEADY = r"the same records do not always score the same"
_NO_SWAP_SHOWS = r"changed the score in 0 of 100 records"

# These need the running model. The clauses that Hypothesis drives are the dear ones, and run only
# for the faults in BETWEEN_RECORDS.
IN_THE_SCORES = {
    "average_tiled": {
        "nonzeros_come_from_filled_slots[usual]": r"should give 588 .* have 1668 nonzeros of 1668",
        "slots_matter[t]": rf"two ids of `t` {_NO_SWAP_SHOWS}",
    },
    "average_padded": _nonzeros("12 nonzeros", "12 nonzeros")
    | {"slots_matter[t]": rf"two ids of `t` {_NO_SWAP_SHOWS}"},
    "keep_mask+wrong_in_large_batches": _nonzeros("392 nonzeros", "1112 nonzeros")
    | {"a_large_batch_equals_its_single_records": r"in a batch of 40, .* alone\n *record 3[2-9]:"},
    "keep_mask_after_reshape+saturated": _nonzeros("392 nonzeros", "1112 nonzeros")
    | {
        "scores_are_not_saturated": r"within 0.0001 of 0 or 1 for \d\d% of 300 records",
        "slots_matter[t]": r"changed the score in \d\d? of 100",
        "slots_matter[w]": r"changed the score in \d\d? of 100",
    },
    "keep_mask_on_one_branch+slot_too_many": {
        "weight_shapes[SparseTensorDenseMatMul]": r"not declared: \[1680, 16\]",
        **{
            f"slots_reshape_to_a_row_a_record[{case}]": r"\[40, 1668\]; not declared: \[40, 1680\]"
            for case in _BOTH_CASES
        },
        **{
            f"nonzeros_come_from_filled_slots[{case}]": r"`w` should give 492 .* have 246 nonzeros"
            for case in _BOTH_CASES
        },
    },
    "constant+reshape_in_function": {
        "scores_are_not_constant": r"`score` is 0.5 for 300 different records",
        "generated_records_reach_the_graph": r"the feature g affects no output",
        "slots_matter[t]": _NO_SWAP_SHOWS,
        "slots_matter[w]": _NO_SWAP_SHOWS,
        **{
            f"{clause}[{case}]": r"SparseReshape is inside a function"
            for clause in ("slots_reshape_to_a_row_a_record", "nonzeros_come_from_filled_slots")
            for case in _BOTH_CASES
        },
    },
    "overflow": {"a_value_too_many_reaches_no_neighbour[t]": rf"{_NEIGHBOUR}.*\n.*\n.*Assert"},
    "dropout": _nonzeros(r"\d+ nonzeros", r"\d+ nonzeros")
    | {"a_large_batch_equals_its_single_records": rf"{_UNSTEADY}: .*\n *Look for dropout"},
    "nan": {
        "scores_are_finite": rf"300 of 300 {_NOT_FINITE}",
        "inference_works[usual]": rf"40 of 40 {_NOT_FINITE}",
        "inference_works[full]": rf"40 of 40 {_NOT_FINITE}",
        "inference_works_with_every_slot_filled": rf"40 of 40 {_NOT_FINITE}",
        "slots_matter[t]": _NOT_FINITE,
        "slots_matter[w]": _NOT_FINITE,
        "a_large_batch_equals_its_single_records": _NOT_FINITE,
        "a_value_too_many_reaches_no_neighbour[t]": _NOT_FINITE,
        "a_value_too_many_reaches_no_neighbour[w]": _NOT_FINITE,
    },
}

BETWEEN_RECORDS = {
    "wrong_once": {
        "a_batch_equals_its_single_records": rf"{_UNSTEADY}\. It happened only once:\n.*`score` is"
    },
    "batch_statistics": {
        "a_batch_equals_its_single_records": r"in a batch of 2, `score` is .* for the record alone",
        "a_large_batch_equals_its_single_records": r"in a batch of 40, `score` is",
        "a_malformed_record_harms_no_other": _NEIGHBOUR,
    },
    "lost_last_record": {
        "a_batch_equals_its_single_records": r"valid; the shortest is `g=0;t=;w=;p=`",
        "a_malformed_record_harms_no_other": r"valid; the shortest is `g=0;t=;w=;p=`",
    },
}

EXPORTS = IN_THE_FILE | IN_THE_SCORES | BETWEEN_RECORDS

WHEN_TRUNCATED = {
    "the_model_loads": r"cannot load this SavedModel; copy or export it again",
    "storage_adds_up": r"the variable files do not add up",
}
WITH_A_WRONG_REFERENCE = {
    "scores_match_the_numpy_reference": r"`score` is 0\.\d+, not 0\.\d+ as reference.py computes it"
}
# The good foreign export, were it judged as strictly as a build of ours.
IN_OUR_OWN_BUILD = {
    "bad_records_are_refused": r"must refuse\n *no_fields: `hello`\n *unknown_key: (.*\n)+"
    r" *empty_value: .*t=0,,0.*\n *not_finite: `g=nan"
}


def _tsv(*records, line_end="\n"):
    rows = [f"{number}\t{record}" for number, record in enumerate(records)]
    return line_end.join(["id\tmodel_input", *rows, ""])


def _record(t=49):
    return f"g=0.5;t={','.join('1' * t)};w={','.join('2' * 41)};p={','.join('3' * 8)}"


# For each fault: the case, the file, and what fails.
IN_THE_TSV = {
    "misfits": (
        "supplied",
        _tsv(_record(), _record(t=140), "w=2000", "user=1"),
        {
            "tsv_fits_the_model": r"3 of 4 records do not fit the model\n"
            r".*3.*t has 140 values.*\n.*4.*outside the buckets.*\n.*5.*user"
        },
    ),
    "all_empty": (
        "supplied",
        _tsv("t=", "g=;w="),
        {"tsv_fits_the_model": r"every record .* empty"},
    ),
    "another_case": (
        "usual",
        _tsv(_record(), _record(t=48)),
        {"tsv_fits_the_model": r"hold 48 to 49 values of `t`, not 49 to 49"},
    ),
    "crlf": (
        "usual",
        _tsv(_record(), line_end="\r\n"),
        {"tsv_has_the_form_that_brpc_client_reads": r"brpc_client would not read the same records"},
    ),
}
