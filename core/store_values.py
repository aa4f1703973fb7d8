"""The settings that name a store."""

import re
from typing import Annotated

from pydantic import AfterValidator


def _address(text: str) -> str:
    if "://" in text and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~-]*)?", text):
        raise ValueError("must be a folder, or a hub's address such as https://HOST.")
    return text.rstrip("/") if "://" in text else text


def _repository(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text, re.ASCII):
        raise ValueError(f"must be OWNER/REPOSITORY, not {text!r}.")
    return text


StoreAddress = Annotated[str, AfterValidator(_address)]
Repository = Annotated[str, AfterValidator(_repository)]
