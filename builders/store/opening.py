"""The store that the settings name."""

from pathlib import Path

from recqual.builders.store.base import Kind, Store
from recqual.builders.store.folder import FolderStore
from recqual.core.config.settings import Settings
from recqual.core.errors import InputError


def open_store(settings: Settings, kind: Kind) -> Store:
    if settings.store is None:
        raise InputError("no store is set. Give --store DIR_OR_URL, or `store` in recqual.toml.")
    repository = settings.store_models if kind == "model" else settings.store_datasets
    if "://" in settings.store:
        from recqual.builders.store.hub import HubStore  # its library takes a while to import

        return HubStore(settings.store, repository)
    copy_of_a_hub = Path(settings.store, repository)
    return FolderStore(copy_of_a_hub if copy_of_a_hub.is_dir() else Path(settings.store))
