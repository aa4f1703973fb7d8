"""What all entries share."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict, Field


class Data(BaseModel):
    model_config = ConfigDict(defer_build=True, protected_namespaces=())


class Entry(Data):
    # Of two entries that agree in these fields, the later one stands. Empty: all stand.
    identity: ClassVar[tuple[str, ...]] = ()
    # A trial, such as a search for settings, whose failures and figures are not the run's results.
    scope: str | None = Field(None, exclude=True)

    @property
    def outlasts_resume(self) -> bool:
        return True


class Served(Entry):
    """An entry about one model and case, served in one mode."""

    host: str
    model: str
    case: str
    mode: str
    threads: str | None = None  # intra x inter; None is TensorFlow's own choice

    @property
    def label(self) -> str:
        return label(self.mode, self.threads)


def label(mode: str, threads: str | None) -> str:
    return f"{mode}@{threads}" if threads else mode
