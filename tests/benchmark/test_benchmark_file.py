"""Loading benchmark.py, its hooks, and what it shows."""

import base64
import io
import subprocess
import sys

import pytest
from PIL import Image
from support.file_family import benchmark_py, family_with, host_in, write_family

from recqual import DataEntry
from recqual.core.config.data_entries import exhibit
from recqual.core.config.family import load_family
from recqual.core.errors import InputError, Unavailable
from recqual.core.results.entries import Resumed
from recqual.serving.model_under_test import ModelUnderTest, stage


def test_importing_recqual_loads_nothing_more():
    code = "import sys, recqual; print([m for m in sys.modules if m.startswith('recqual.')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (benchmark_py("def before_benchmark(self): pass"), ":4: .*mean `before_benchmarking`"),
        (benchmark_py("def befor_profiling(self): pass"), ":4: .*mean `before_profiling`"),
        (benchmark_py("suffix = '.txt'"), ": .*mean `suffixes`"),
        (benchmark_py("suffixes = '.txt'"), ": `suffixes` must be a tuple"),
        (benchmark_py("largest_batch = 0"), ": `largest_batch` must be"),
        (benchmark_py("def after_profiling(self): yield"), ":4: .*would never run"),
        (benchmark_py("def generate(self, *_): pass"), ": .*need a `request`"),
        (benchmark_py("def request(self raw): pass"), ":4: loading it failed with SyntaxError"),
        (benchmark_py("import no_such_module"), ":4: .*ModuleNotFoundError"),
        (benchmark_py("pass") + "\nclass More(Benchmark): pass", ": Numbers and More each"),
        ("from recqual import Benchmark", ": no class extends Benchmark"),
    ],
)
def test_a_broken_file_is_refused_with_its_place(tmp_path, source, message):
    with pytest.raises(InputError, match=rf"benchmark\.py{message}"):
        load_family(write_family(tmp_path, source))


def test_another_script_of_that_name_is_left_alone(tmp_path):
    folder = write_family(tmp_path, "raise SystemExit('an upstream script was run')")
    assert load_family(folder).benchmark is None


def hooked(root, before="pass", after="pass", recorded=None, **options):
    family = family_with(
        root,
        f"""
        def before_profiling(self): self.calls.append("before"); {before}
        def after_profiling(self): self.calls.append("after"); {after}
        calls = []
        largest_batch = 4
        """,
    )
    subject = ModelUnderTest(host_in(root, recorded, **options), family, "usual", None, None)
    return subject, family.benchmark.calls


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_the_after_hook_runs_on_failure_and_leaves_the_first_error(tmp_path, error):
    recorded = []
    subject, calls = hooked(tmp_path, after="1 / 0", recorded=recorded)
    with pytest.raises(error, match="first"), stage(subject, "profiling"):
        raise error("first")
    assert calls == ["before", "after"]
    assert "benchmark.py:5: after_profiling failed with ZeroDivisionError" in recorded[-1].text


def test_a_skip_does_not_hide_a_hooks_error(tmp_path):
    subject, _ = hooked(tmp_path, after="1 / 0")
    with pytest.raises(InputError, match="after_profiling"), stage(subject, "profiling"):
        raise Unavailable("no container")


@pytest.mark.parametrize("fault", ["1 / 0", "raise SystemExit(0)", "import pytest; pytest.skip()"])
def test_a_failed_hook_fails_every_test_and_runs_again_only_on_resume(tmp_path, fault):
    subject, calls = hooked(tmp_path, before=fault)

    def enter():
        message = r"benchmark\.py:4: before_profiling failed"
        with pytest.raises(InputError, match=message), stage(subject, "profiling"):
            calls.append("work")

    enter()
    enter()
    assert calls == ["before", "after"]
    subject.host.record(Resumed(time="", command=""))
    enter()
    assert calls == ["before", "after"] * 2


def test_the_largest_batch_caps_defaults_and_not_choices(tmp_path):
    capped = hooked(tmp_path)[0].host.settings
    assert (capped.batch, capped.timeline_batch, capped.profile_batches) == ("1-4", 4, [1, 4])
    chosen = hooked(tmp_path, batch="1-100", timeline_batch=9)[0].host.settings
    assert (chosen.batch, chosen.timeline_batch) == ("1-100", 9)


def shown(root, code, raw=b""):
    family = family_with(root, f"def show_data(self, entry): {code}")
    return exhibit(family, "show_data", DataEntry("a.txt", raw, b""))[0].pieces


def test_what_is_shown_is_limited_in_size(tmp_path):
    endless = shown(tmp_path / "a", "return iter(lambda: 'x' * 5000, None)")
    assert [len(piece.text) for piece in endless] == [1001] * 8 + [1]
    file = io.BytesIO()
    Image.new("I;16", (1024, 512), 100 * 256).save(file, "PNG")
    (piece,) = shown(tmp_path / "b", "return entry.raw", file.getvalue())
    picture = Image.open(io.BytesIO(base64.b64decode(piece.jpeg)))
    assert (picture.size, picture.getpixel((0, 0))) == ((256, 128), (100, 100, 100))


@pytest.mark.parametrize(("given", "cause"), [("b'<svg/>'", "not a picture"), ("3", "type int")])
def test_only_text_and_raster_pictures_are_shown(tmp_path, given, cause):
    with pytest.raises(InputError, match=f"show_data of a.txt failed .*{cause}"):
        shown(tmp_path, f"yield {given}")
