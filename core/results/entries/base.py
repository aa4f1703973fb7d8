"""What all entries share."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict


class Data(BaseModel):
    model_config = ConfigDict(defer_build=True, protected_namespaces=())


class Entry(Data):
    # Of two entries that agree in these fields, the later one stands. Empty: all stand.
    identity: ClassVar[tuple[str, ...]] = ()

    @property
    def outlasts_resume(self) -> bool:
        return True
