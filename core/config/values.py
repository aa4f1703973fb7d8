"""Kinds of setting that read the same from an option's text and from TOML."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from recqual.analysis.batches import Batches
from recqual.worker.brpc.flags import split_address


def _split(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value if isinstance(value, list) else [value]


def _distinct(values: list[Any]) -> list[Any]:
    if not values:
        raise ValueError("is empty. Give a value, or leave it out.")
    return list(dict.fromkeys(values))


CommaList = BeforeValidator(_split)
Distinct = AfterValidator(_distinct)
Names = Annotated[list[str], CommaList, Distinct]


def _batch(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{size}:{weight}" for size, weight in value.items()]
    return str(Batches.read(",".join(map(str, value)) if isinstance(value, list) else str(value)))


def _threads(value: Any) -> str:
    found = re.fullmatch(r"(\d+)[x×X](-1|\d+)", str(value).replace(" ", ""))
    if not found:
        raise ValueError(f"must be intra x inter, such as 1x16, not {value!r}.")
    return f"{int(found[1])}x{int(found[2])}"


def cpu_set(text: str) -> set[int]:
    cpus: set[int] = set()
    for part in text.replace(" ", "").split(","):
        found = re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?", part)
        if not found or int(found[1]) > int(found[2] or found[1]):
            raise ValueError(f'must be a list of CPUs such as "0-15,32", not {text!r}.')
        cpus.update(range(int(found[1]), int(found[2] or found[1]) + 1))
    return cpus


def cpu_list(cpus: set[int]) -> str:
    """The shortest text that `cpu_set` reads as `cpus`."""
    starts = sorted(cpu for cpu in cpus if cpu - 1 not in cpus)
    ends = sorted(cpu for cpu in cpus if cpu + 1 not in cpus)
    return ",".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))


def _url(url: Any) -> str:
    found = re.fullmatch(r"((?:brpc|http|grpc)://(?:[\w.-]+|\[[\da-fA-F:]+\]):(\d+))/?", str(url))
    if not found or not 0 < int(found[2]) < 65536:
        hint = " Name the model with --served-name." if "/v1/models" in str(url) else ""
        raise ValueError(
            "must look like brpc://HOST:PORT, http://HOST:PORT or grpc://HOST:PORT, "
            f"not {url!r}.{hint}"
        )
    try:
        split_address(found[1].partition("://")[2])
    except ValueError:
        raise ValueError(f"has no usable host in {url!r}. Check its spelling.") from None
    return found[1]


def _endpoints(value: Any) -> str:
    """One text, with commas between the URLs, however they were given."""
    return ",".join(_distinct([_url(each) for each in _split(value)]))


def words_of(command: str) -> list[str] | str:
    """A command line's words. One with an open quote stays text, for `Command` to refuse."""
    try:
        return shlex.split(command)
    except ValueError:
        return command


def _command(value: Any) -> Any:
    if isinstance(value, str) or value == []:
        raise ValueError(f"must be a program and its flags, not {value!r}. Close each quote.")
    return value


def _instances(value: Any) -> Any:
    if value == "per-numa":
        return value
    if not re.fullmatch(r"[1-9]\d{0,3}", str(value)):
        raise ValueError(f"must be a number from 1, or `per-numa`, not {value!r}.")
    return int(value)


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist. Check the path.")
    return path


Batch = Annotated[str, BeforeValidator(_batch)]
Endpoint = Annotated[str, BeforeValidator(_endpoints)]
ExistingPath = Annotated[Path, AfterValidator(_existing)]
Threads = Annotated[str, BeforeValidator(_threads)]
Cpus = Annotated[str, BeforeValidator(lambda value: cpu_list(cpu_set(str(value))))]
Command = Annotated[list[str], BeforeValidator(_command)]
Instances = Annotated[int | Literal["per-numa"], BeforeValidator(_instances)]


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
