"""The records on which a model is validated: the user's, the family's, or synthetic ones."""

from pathlib import Path

from recqual.analysis.labelled import HeldOut, Labelled, has_label_column, read_labelled
from recqual.analysis.tsv import Records
from recqual.builders.run_inputs import inputs_folder, record_files
from recqual.builders.traffic.converting import convert
from recqual.builders.traffic.formats import is_tsv_of_records
from recqual.builders.traffic.signature import of_family
from recqual.builders.used_records import check_supplied_records
from recqual.core.config.declaration import Training
from recqual.core.family import Family
from recqual.core.files import replacing
from recqual.hosts.host import Host
from recqual.worker.data.formatting import format_records
from recqual.worker.data.labels import draw_held_out, planted_labels

SYNTHETIC_RECORDS = 4096
_UNLABELLED_BATCHES = 32


def held_out(
    host: Host, family: Family, validation: Path | None, records: Records, is_fetched: bool
) -> HeldOut:
    """`records` are the load's. With nothing else, scores are compared on the first of them."""
    settings, declared = host.settings, family.declaration
    training = declared.training if declared.training and declared.training.steps else None
    is_brought = bool(settings.saved_model) or is_fetched
    is_trained = bool(training) or is_brought
    given, converted = settings.labelled or validation, family.converted
    columns = converted and (family.columns or of_family(family))
    if columns and settings.labelled and not is_tsv_of_records(settings.labelled, columns):
        converted = convert(host.workspace, settings.labelled, columns)
        record_files(host, family.name, "data", [settings.labelled])
        return HeldOut(
            read_labelled(converted.labelled), is_trained=is_trained or not family.is_declared
        )
    if converted and not (given or converted.no_labels):
        return HeldOut(
            read_labelled(converted.labelled), is_trained=is_brought or not family.is_declared
        )
    if given and (settings.labelled or has_label_column(given)):
        data = read_labelled(given, declared.contract.outputs)
        if family.is_declared:
            data.columns_for(list(declared.contract.outputs))
        if settings.labelled:
            check_supplied_records(host, family, Records(given))
        record_files(host, family.name, "data", [given])
        return HeldOut(data, is_trained=is_trained or not family.is_declared)
    if given:
        own = Records(given)
        return _unlabelled(own, len(own), "the validation data has no labels")
    if training and not is_brought:
        path = inputs_folder(host, family) / "held-out.tsv"
        if not path.is_file():
            _write_synthetic(family, training, path)
        return HeldOut(read_labelled(path), is_synthetic=True)
    why = (
        converted.no_labels
        if converted and converted.no_labels
        else "the model was supplied without labels"
        if is_brought or not family.is_declared
        else f"{family.name} is not trained, so no labels fit its random weights"
    )
    return _unlabelled(records, _UNLABELLED_BATCHES * declared.contract.batch, why)


def _unlabelled(records: Records, most: int, why: str) -> HeldOut:
    count = min(most, len(records))
    data = Labelled(records.path, records.batch(0, count), lines=())
    return HeldOut(data, no_labels=f"{why}. Give some with --labelled")


def _write_synthetic(family: Family, training: Training, path: Path) -> None:
    declared, features = family.declaration, family.features
    outputs = list(declared.contract.outputs)
    drawn = draw_held_out(features, declared.fill(training.fill), SYNTHETIC_RECORDS, declared.seed)
    labels = [planted_labels(features, drawn, declared.seed, output) for output in outputs]
    with replacing(path) as file:
        file.write("\t".join(["id", "model_input", *outputs]).encode() + b"\n")
        for row, record in enumerate(format_records(features, drawn)):
            own = b"\t".join(b"1" if each[row] else b"0" for each in labels)
            file.write(b"%d\t%s\t%s\n" % (row, record, own))
