"""The list of an upload's files. It is stored, so every later release must read it."""

import json
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeInt, ValidationError, model_validator

from recqual.builders.store.base import Kind, StoreError, is_plain
from recqual.core.results.entries import Data

FORMAT = 1


def _plain(path: str) -> str:
    if not is_plain(path):
        raise ValueError(f"{path!r} would lead out of the folder")
    return path


class Part(Data):
    path: Annotated[str, AfterValidator(_plain)]  # relative to the manifest
    bytes: NonNegativeInt
    sha256: str = Field(pattern="^[0-9a-f]{64}$")


class File(Part):
    parts: list[Part] = []  # if there are any, the store holds them in place of the file

    @model_validator(mode="after")
    def _parts_add_up(self) -> Self:
        if self.parts and sum(part.bytes for part in self.parts) != self.bytes:
            raise ValueError(f"the parts of {self.path} do not add up to it")
        return self


class Manifest(Data):
    format: int = FORMAT
    kind: Kind
    name: str
    recqual: str = ""  # the version that wrote it
    checked: str = ""  # what it passed before the upload
    files: list[File] = Field(min_length=1)


def manifest_name(kind: Kind) -> str:
    return f"{kind}.manifest.json"


def read_manifest(text: bytes, place: str) -> Manifest:
    try:
        values = json.loads(text)
        if (version := values.get("format")) != FORMAT:
            raise StoreError(
                f"{place}: this recqual reads format {FORMAT}, not {version!r}. Upgrade recqual."
            )
        return Manifest.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        why = f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}"
    except (ValueError, AttributeError, RecursionError):
        why = "it is no JSON object"
    raise StoreError(f"{place} is damaged: {why}. Upload it again.")
