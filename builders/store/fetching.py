"""Opening the store that the settings name. With `--fetch`, a run looks there before it builds."""

from dataclasses import dataclass
from pathlib import Path

from recqual.builders.cache import version_of
from recqual.builders.run_inputs import is_as_at_first
from recqual.builders.store.base import FolderStore, Kind, Store, StoreError
from recqual.builders.store.download import download
from recqual.builders.store.published import NotPublished, find_published
from recqual.core.config.settings import Settings
from recqual.core.errors import InputError
from recqual.core.family import Family
from recqual.hosts.host import Host, progress


def open_store(settings: Settings, kind: Kind) -> Store:
    if settings.store is None:
        raise InputError("no store is set. Give --store DIR_OR_URL, or `store` in recqual.toml.")
    repository = settings.store_models if kind == "model" else settings.store_datasets
    if "://" in settings.store:
        from recqual.builders.store.hub import HubStore  # its library takes a while to import

        return HubStore(settings.store, repository)
    copy_of_a_hub = Path(settings.store, repository)
    return FolderStore(copy_of_a_hub if copy_of_a_hub.is_dir() else Path(settings.store))


@dataclass(frozen=True)
class Fetched:
    path: Path
    source: str
    work: str  # equal wherever the same files were fetched


def fetch(host: Host, family: Family, kind: Kind) -> Fetched | None:
    """None without --fetch, or if the store does not have it."""
    if not host.settings.fetch or not family.is_declared:
        return None
    store, noun = open_store(host.settings, kind), "model" if kind == "model" else "TSV"
    try:
        published = find_published(store, kind, family.name)
    except NotPublished as lacking:
        _pin(host, family, kind, "", f"{store.name} has lost the {noun} of {family.name}")
        known = str(lacking).rpartition("`. ")[2]
        made = "built here" if kind == "model" else "generated here, of synthetic records"
        host.note(
            f"{store.name} does not have its {noun}, so that was {made}. {known}", family.name
        )
        return None
    work = version_of(sorted(file.checksum.value for file in published.files))
    _pin(host, family, kind, work, f"{published.place} was published anew")
    progress.info("%s: fetching the %s from %s", family.name, noun, published.place)
    # Named after its contents, so that a run which fetches a newer one does not change ours.
    root = host.workspace.results(family.name) / "fetched" / f"{kind}-{work}"
    paths = download(store, published, root, keep_replaced=False)
    named = [path for path in paths if path.name.removesuffix(".gz") == f"{family.name}.tsv"]
    if len(paths) > 1 and len(named) != 1:
        raise StoreError(
            f"{published.place} has {len(paths)} TSVs, and no single {family.name}.tsv. "
            f"Name one of those in {root / family.name} with --tsv."
        )
    verified = "its manifest" if published.manifest else "the store's checksums, with no manifest"
    host.note(
        f"Its {noun} was fetched from {published.place}, and matches {verified}.", family.name
    )
    if published.manifest and not published.manifest.checked:
        host.note(f"Its {noun} was uploaded with --force, and so unchecked.", family.name)
    return Fetched((named or paths)[0], published.place, work)


def _pin(host: Host, family: Family, kind: Kind, work: str, change: str) -> None:
    if not is_as_at_first(host, family, f"fetched-{kind}.txt", work):
        raise StoreError(f"{change} during the run. Start a new run.")
