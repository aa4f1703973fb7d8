import argparse
import shlex
from types import SimpleNamespace

import pytest
from support import records

from recqual.core.config.configuration import configure
from recqual.core.config.selection import select
from recqual.core.results.points import Result
from recqual.fixtures.options import add_options, repeated_options
from recqual.reports.reproduce import Reproduce


def reproduce(folder, toml="", command="pytest", **options):
    (folder / "recqual.toml").write_text(f'format = 1\n{toml}\n[modes."a b"]\n[modes.c]\n')
    settings = configure(folder, options).described()
    return Reproduce(records.started(command=command, settings=settings))


def selected(folder, command):
    """What recqual makes of a command's options."""
    words = shlex.split(command)[3:]
    options = {k[2:].replace("-", "_"): v for k, v in zip(words[::2], words[1::2], strict=True)}
    configuration = configure(folder, options)
    modes = [(m.name, m.threads) for m in select(configuration, False).served_modes]
    return configuration.settings, modes


def row(mode="a b", **changes):
    point = records.point(mode=mode, target_qps=3.7, repeats=5, **changes)
    return Result(point, 3.7, point=point)


def test_a_point_is_narrowed_to_its_mode_and_pins_its_load(tmp_path):
    options = {"mode": "c,a b", "threads": "1x1,2x2", "batch": "40", "gate": "better"}
    again = reproduce(tmp_path, model="all", run_dir="out", **options)
    settings, modes = selected(tmp_path, again.point(row(threads="2x2")))

    assert modes == [("a b", "2x2")]
    assert (settings.model, settings.qps, settings.repeat) == (["wd_dcn"], [3.7], 5)
    assert (settings.batch, settings.run_dir) == ("40", None)
    pair = records.comparison(
        baseline="c", candidate="a b", baseline_threads="1x1", candidate_threads="1x1"
    )
    assert selected(tmp_path, again.comparison(pair))[1] == [("c", "1x1"), ("a b", "1x1")]


@pytest.mark.parametrize(
    ("toml", "options", "mode", "names"),
    [
        ('gate = "better"', {"mode": "c,a b"}, "c", ["c", "a b"]),
        ("", {"endpoint": "brpc://127.0.0.1:8000"}, "endpoint", ["endpoint"]),
    ],
)
def test_a_command_is_not_narrowed_into_one_that_is_refused(tmp_path, toml, options, mode, names):
    command = reproduce(tmp_path, toml, **options).point(row(mode))
    assert [name for name, _ in selected(tmp_path, command)[1]] == names


def test_the_program_the_settings_file_and_each_override_are_kept(tmp_path):
    typed = "recqual qualify --config=my.toml -m capacity"
    again = reproduce(tmp_path, command=typed, set=["a=1,2", "b=3"], cpu_target="50")
    assert again.by_marker("capacity", records.capacity()) == (
        "recqual qualify --config my.toml -m capacity --model wd_dcn --mode baseline "
        "--set a=1,2 --set b=3 --cpu-target 50"
    )


@pytest.mark.parametrize(
    "options",
    [
        {"client": "'/opt/my client' --thread_num=16 --attachment='a,b c'"},
        {"fetch": False, "hash": True, "host_name": "-机器 1", "set": ["a=1,2", "b='c d'"]},
        {"qps": "0.25,1e6", "batch": "8:70,40:30", "threads": "1x1,2x2", "precision": "0.125"},
        {"endpoint": "brpc://127.0.0.1:1,grpc://127.0.0.1:2", "instances": "per-numa"},
    ],
)
def test_a_command_parses_back_to_the_same_settings(tmp_path, options):
    parser = argparse.ArgumentParser()
    parser.add_argument("-m")
    group = SimpleNamespace(addoption=parser.add_argument)
    add_options(SimpleNamespace(getgroup=lambda *_: group))
    command = reproduce(tmp_path, **options).by_marker("capacity", records.capacity())
    original = configure(tmp_path, options)
    for words in shlex.split(command)[1:], repeated_options(original):
        typed = vars(parser.parse_args(words))
        again = configure(tmp_path, {name: typed[f"recqual_{name}"] for name in options})
        assert (again.settings, again.from_options) == (original.settings, original.from_options)
