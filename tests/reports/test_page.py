"""report.html, in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import records
from support.records import check, qualification, write_run

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries import Fusion, InputFile, Interpreter, OpTime, Resumed
from recqual.reports.draw import draw

LAPTOP = {"width": 1280, "height": 720}
MARKUP = "<i class=planted>\"'&amp;</i></td></script><img class=planted>"

either_way = pytest.mark.parametrize("javascript", [True, False], ids=["js", "no-js"])


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a run's report, which must load nothing else and raise no error."""
    pages, requests, errors = [], [], []
    address = (tmp_path / "report.html").as_uri()

    def show(entries, javascript=False, **ending):
        write_run(tmp_path, entries, **ending)
        draw(tmp_path)
        page = browser.new_page(java_script_enabled=javascript, viewport=LAPTOP, offline=True)
        pages.append(page)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        return page

    yield show
    for page in pages:
        page.close()
    assert (requests, errors) == ([address], [])


def words(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


@either_way
def test_the_first_screen_has_all_that_a_signer_needs(show, javascript):
    skips = [check(f"test_{n}", "skipped", reason="No reference.") for n in "ab"]
    page = show([*qualification(), *skips, records.note("Cores were shared.")], javascript)

    assert words(page, "h1:visible") == ["Qualified"]
    (setup,) = words(page, "#setup")
    for fact in ("Example CPU", "TensorFlow 2.22.0, recqual's embedded server", "full size"):
        assert fact in setup
    assert words(page, "#results tbody tr") == [
        "wd_dcn, usual, batch 1-100 Checks: 2 skipped 3 passed",
        "baseline 120 119.8 6,050 14.3 13.1 to 16.0 0 of 1,200 0.61 30% of quota 612 MiB",
    ]
    assert words(page, "#assurance .state") == ["Valid", "None set", "Read the notes"]
    assert words(page, "#targets")[0].endswith("these figures are observations.")
    assert words(page, "#coverage p")[1] == "2 skipped, 1 not checked, 1 note."
    assert words(page, "#caveats dl") == [
        "note Cores were shared. not checked wd_dcn was not compared with a reference graph. "
        "2 skipped No reference. Which"
    ]
    order = ("#verdict", "#assurance", "#setup", "#results", "#caveats")
    bottoms = [(box := page.locator(each).bounding_box())["y"] + box["height"] for each in order]
    assert bottoms == sorted(bottoms)
    assert bottoms[-1] <= LAPTOP["height"]
    assert len(words(page, "#checks tbody tr:visible")) == 5
    assert words(page, "#environment tr, #environment-header:visible") == []


def test_a_failing_run_shows_what_is_wrong(show):
    model = records.model(matmuls=6, overrides=["t.dim=4"], variable_file_bytes=60_270_000)
    checks = [check("test_a", "inconclusive"), check("test_b", "failed")]
    page = show([model, records.mode(server="binary", runtime=None), *checks])

    assert "test_b[wd_dcn] The reason why it is failed." in words(page, "#verdict")[0]
    assert words(page, "#problems .badge") == ["failed", "inconclusive"]
    assert words(page, "#problems .why")[0] == "The reason why it is failed. A second line."
    assert words(page, "#problems .command")[0] == "pytest --model wd_dcn -k test_b"
    (setup,) = words(page, "#setup")
    assert "changed with t.dim=4" in setup
    assert "full size" not in setup
    assert "TensorFlow version unknown, a real server binary" in setup
    assert "Serving was not checked for wd_dcn." in words(page, "#caveats dd")
    assert words(page, ".mismatch") == ["MatMul 7 6 1 differs", "Missing from the files 400 400 B"]


def test_the_evidence_is_laid_out(show):
    page = show(qualification())

    assert "0 to 599,999" in words(page, ".inventory tbody tr")[1]
    assert words(page, ".storage tbody tr")[1:5] == [
        "w/table 600,000 × 12 28,800,000 27.5 MiB",
        "2 other variables 2,670,400 2.55 MiB",
        "Total 60,270,400 57.5 MiB",
        "Variable files on disk 60,271,000 57.5 MiB",
    ]
    (models,) = words(page, "#models")
    assert "AUC 0.731 (standard error 0.0078, 4,096 records) on synthetic labels" in models
    assert "shuffled: t 0.610, w 0.640." in models
    assert "1 op outside the contract" in models
    assert "StringSplitV2" not in models
    figures, context = words(page, ".points > tbody > tr")
    assert figures == (
        "baseline 120 119.8 6,050 5.21 4.83 4.70 to 4.95 9.12 14.3 13.1 to 16.0 1,200 0 101"
    )
    assert context.startswith("CPU 0.61 cores (30.5% of 2), at most 0.74 (37.0%) · not throttled")
    for fact in ("0.310 ms late", "6 wraps", "Load: half of the 240 QPS", "even arrivals"):
        assert fact in context
    assert words(page, ".times tbody tr")[0] == "SparseTensorDenseMatMul 2 2.50 62.5%"
    widths = [bar.bounding_box()["width"] for bar in page.locator(".bar").all()]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 0.4, 0.2], abs=0.01)
    assert "duration 10.0 recqual.toml" in words(page, "#settings tr")


def test_changes_are_shown_with_their_intervals(show):
    level = records.comparison(
        metric="p99_latency", headline=False, ratio=1, low=0.97, high=1.03, verdict="no_difference"
    )
    page = show([*qualification(modes=["baseline", "dnn"]), level])

    assert words(page, "#results .change") == [
        "the baseline",
        "−12.3% −15.0% to −9.4% better CPU per record against baseline",
    ]
    assert words(page, "#comparisons tbody tr") == [
        "dnn baseline 120 CPU per record 5 −12.3% 0.877 0.850 to 0.906 better",
        "dnn baseline 120 p99 latency 5 +0.0% 1.000 0.970 to 1.030 no difference",
        "Reproduce pytest -m serving --model wd_dcn --mode baseline,dnn --qps 120 --batch 1-100",
    ]
    edges = "all => all.map(e => [e.getBBox().x, e.getBBox().x + e.getBBox().width])"
    better, same = page.locator(".ratio .interval").evaluate_all(edges)
    beside, around = page.locator(".ratio rect").evaluate_all(edges)
    assert better[0] < better[1] < beside[0]
    assert around[0] < same[0] < same[1] < around[1]
    assert words(page, ".changes tbody tr")[0] == (
        "SparseTensorDenseMatMul 2.50 9.50 +7.00 +6.80 to +7.20 slower"
    )
    assert words(page, ".fusions") == [
        "Fused 4 MatMul + 4 Relu → 4 _MklFusedMatMul Replaced 3 MatMul → 3 _MklMatMul"
    ]
    assert "match 256 records against reference.py" in words(page, "#parity tbody tr")[1]


def test_what_is_no_result_shows_its_reason_and_no_number(show):
    entries = [
        records.vetted(mode="old", scores="wrong", remark="41 differ."),
        records.vetted(mode="idle", active=False, evidence="No _Mkl op."),
        records.measurement(mode="xla", void="It compiled."),
        records.point(mode="xla", void="It compiled."),
        records.measurement(mode="racy", wrong_outputs="A reply was NaN."),
        records.measurement(mode="probed", purpose="probe", void="It compiled."),
    ]
    page = show(entries)

    assert words(page, "#results tbody tr")[1:] == [
        "xla 120 invalid It compiled.",
        "racy 120 wrong scores A reply was NaN.",
        "old wrong scores 41 differ.",
        "idle not active No _Mkl op.",
    ]
    everything = page.locator("main").text_content()
    assert page.locator(".chart").count() == 0
    assert [figure for figure in ("119.8", "14.3", "0.61") if figure in everything] == []


def test_an_inconclusive_run_says_what_would_settle_it(show):
    thin = {"total": 19, "retried": 1, "intervals": {"p99": Interval(low=9000)}}
    entries = [
        records.measurement(stable=False, actual_qps=111.1),
        records.measurement(attempt=2),
        records.point(**thin),
        records.bound(verdict="inconclusive", requests=19, over=0),
        check(
            verdict="inconclusive",
            case="usual",
            mode="baseline",
            reason="Too few. " * 30 + "\n440 more would settle it.",
        ),
    ]
    page = show(entries)

    assert words(page, "#verdict .problem")[0].endswith("440 more would settle it.")
    assert page.locator("#verdict .problem").evaluate("e => e.scrollWidth <= e.clientWidth")
    assert words(page, "#results .remarks p") == [
        "retried too few requests for a p99 confidence interval: 19",
        "inconclusive: p99 ≤ 20 ms (--slo-p99-ms), 0 of 19 over",
    ]
    assert words(page, "#assurance .state")[:2] == ["Valid, with doubts", "Undecided"]
    assert "A window was unstable, abnormal or interrupted, and ran again: baseline." in words(
        page, "#caveats dd"
    )
    page.click(".points summary")
    first, _, second, _ = words(page, ".windows > tbody > tr")
    assert first.startswith("1 requests 111.1")
    assert second.startswith("1, attempt 2 requests 119.8")


def test_pytest_htmls_table_has_every_check_and_sorts_by_verdict(show):
    verdicts = ["error", "failed", "inconclusive", "passed", "skipped"]
    checks = [check(f"test_{each}", each) for each in verdicts]
    page = show(checks, javascript=True, lost=["test_x.py::test_lost"], killed=True)

    page.click("th[data-column-type=verdict]")
    assert words(page, ".col-verdict") == sorted([*verdicts, "never ran"])
    page.uncheck("input[data-test-result=skipped]")
    assert sorted(words(page, ".col-verdict")) == ["error", "failed", "passed"]
    assert words(page, "#caveats dt")[0] == "1 never ran"


@either_way
def test_users_text_stays_text(show, javascript, tmp_path):
    text = MARKUP
    named = {
        "id": f"test_x.py::test[{text}]",
        "claim": f"{text} `{text}`",
        "reason": text,
        "reproduce": text,
    }
    entries = [
        check("test_c", "error", reason=text, log=text),
        Resumed(time=text, command=text),
        records.mode(text, env={text: text}, flags=[text]),
        records.model(text, description=text, overrides=[text], inventory=[records.feature(text)]),
        records.data(text, counts={text: 1}, command=text),
        records.requests(tmp_path, text, text, load_source=text, failed=1, causes={text: 1}),
        records.measurement(text, text, purpose="confirmation", requests_file=text),
        records.capacity(text, text, reason=text, certainty=text),
        records.timeline(text, "other"),
        Interpreter(
            host="local",
            python=text,
            python_version=text,
            packages={text: text},
            tensorflow_build=text,
        ),
        InputFile(
            host="local", model=text, role="data", path=text, bytes=1, modified_ns=1, sha256=text
        ),
        records.point(text, text, load_source=text, client_limit=text),
        records.measurement(text, text, target_qps=1, void=text, server_said=text),
        records.vetted(text, text, evidence=text, remark=text, reference=text),
        records.bound(text, text, source=text, reason=text),
        records.comparison(text, text, baseline=text, verdict="inconclusive", reason=text),
        records.timelines_compared(
            text,
            text,
            changes=[records.op_change(text, 1, 2, "slower")],
            fusions=[Fusion(op=text, count=1, replaces={text: 1}, fused=True)],
        ),
        records.timeline(text, text, ops=[OpTime(op=text, count=1, total_us=1)], runmeta=text),
        records.command(purpose=text, command=text, log=text),
        records.note(text),
        check("test_a", "failed", text, text, log=f"log {text}", **named),
        check("test_b", "skipped", reason=text),
    ]
    start = {"run_id": text, "time": text, "revision": text, **records.settings(**{text: text})}
    page = show(entries, javascript, lost=[text], interruption=text, start=start)

    assert page.locator(".planted").count() == 0
    assert words(page, "#results tbody th")[0] == text
    assert words(page, "#problems h3 code") == [text]
    assert words(page, "#serving .legend")[0] == text
    assert page.locator("#serving .marker title").first.text_content().startswith(text)
    assert page.locator(".by-op .op").last.text_content() == f"{text[:31]}…"
    assert page.locator("#problems .output").text_content() == f"log {text}"
    if javascript:
        assert named["id"] in words(page, ".col-testId")
        assert f"log {text}" in page.locator(".failed .log").text_content()


def test_only_files_in_the_run_folder_are_linked(show):
    logs = ["logs/a b#1.log", "http:x.log", "/var/log/server.log", "../server.log"]
    page = show([records.command(log=log) for log in logs])

    links = [link.get_attribute("href") for link in page.locator("#commands a").all()]
    assert links == ["logs/a%20b%231.log", "http%3Ax.log"]
    assert set(logs[2:]) <= set(words(page, "#commands code"))


def test_seven_models_and_three_modes_fit_a_laptop_and_unfold_in_print(show):
    page = show(qualification([f"model_{n}" for n in range(7)], ["a", "b", "c" * 90]), True)

    assert len(words(page, "#results tbody th")) == 21
    rows = page.locator("#results tbody tr:nth-child(3)")
    assert max(rows.evaluate_all("all => all.map(e => e.offsetHeight)")) < 30  # one line each
    assert len(words(page, "#caveats dd")) == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= LAPTOP["width"]
    shown = "[...document.querySelectorAll('.storage')].filter(t => t.checkVisibility()).length"
    assert page.evaluate(shown) == 0
    page.emulate_media(media="print")
    assert page.evaluate(shown) == 7
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, within its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
    assert page.locator(".by-op:visible").count() == 7
    assert words(page, "#signoff span:visible") == ["Name", "Date", "Signature"]


# Reads a mark's middle off a chart, as a person would: between the first and the last grid line.
READ_OFF = """(marks, top) => marks.map(mark => {
  const frame = mark.closest('.frame > svg').getBoundingClientRect();
  const box = mark.getBoundingClientRect();
  return top * (frame.bottom - box.top - box.height / 2) / frame.height;
})"""


def test_charts_put_figures_targets_and_failures_where_their_axes_say(show, tmp_path):
    probe = records.measurement(purpose="probe", actual_qps=90)
    entries = [
        *(records.requests(tmp_path, failed=24), records.point(), records.bound()),
        records.point(target_qps=60, actual_qps=60),
        *(probe, records.requests(tmp_path, purpose="confirmation"), records.capacity()),
        *(records.timeline(), records.timeline(mode="dnn")),
    ]
    page = show(entries)

    def read_off(chart, marks):
        top = page.locator(f"{chart} text[text-anchor=end]").last.text_content()
        return page.locator(f"{chart} .frame {marks}").evaluate_all(READ_OFF, float(top))

    latency = "#serving .latency-by-load"
    assert read_off(latency, ".marker") == pytest.approx([14.26] * 2, abs=0.2)
    assert read_off(latency, ".whisker") == pytest.approx([(13.1 + 16) / 2] * 2, abs=0.2)
    assert read_off(latency, ".target line") == pytest.approx([20], abs=0.2)
    assert read_off("#probes .cpu-by-load", ".target line") == pytest.approx([30], abs=0.3)
    assert read_off("#probes .cpu-by-load", ".hollow") == pytest.approx([30.5], abs=0.3)
    assert read_off("#serving .over-time", ".median") == pytest.approx([5], abs=1)
    assert words(page, "#serving .over-time .caption")[0].endswith("×: 24 failed.")
    crosses = page.locator("#serving .over-time .failure title").all_text_contents()
    assert crosses == ["12 failed near 9.85 s", "12 failed near 9.95 s"]
    widths = [bar.bounding_box()["width"] for bar in page.locator(".by-op rect").all()]
    assert [w / widths[0] for w in widths] == pytest.approx([1, 1, 0.4, 0.4, 0.2, 0.2], abs=0.01)
    assert [each.split(" --")[0] for each in page.locator(".again code").all_text_contents()] == [
        *["pytest -m serving"] * 2,
        *("pytest -m capacity", "pytest -m timeline", "pytest -m timeline"),
    ]


def test_a_resumed_run_shows_its_provenance_and_earlier_attempts(show):
    facts = {"numa_nodes": ["0-7", "8-15"], "governor": "powersave", "load_average": 3.5}
    entries = [
        records.machine().model_copy(update=facts),
        InputFile(host="local", model="m", role="data", path="m.tsv", bytes=1234, modified_ns=0),
        check(verdict="error"),
        records.ended("Stopped by SIGTERM"),
        records.resumed(),
        check(claim="The output `score` is finite."),
    ]
    page = show(entries, start={"revision": "0123456789abcdef", "dirty": True})

    assert words(page, "header")[0].endswith("2 min 46 s in 2 attempts")
    assert "workspace at 0123456789, with uncommitted changes" in words(page, "#setup")[0]
    assert words(page, "#caveats dd")[0].startswith("The run was resumed once.")
    assert words(page, "#attempts article")[0].endswith(
        "test_op_count[wd_dcn] now passed The reason why it is error. A second line."
    )
    (provenance,) = words(page, "#provenance")
    for fact in ("2 nodes: CPUs 0-7 | 8-15", "powersave", "3.50", "Stopped by SIGTERM"):
        assert fact in provenance
    assert "Cpuset not recorded" in provenance
    assert words(page, ".inputs tbody tr") == ["data, m m.tsv 1,234 1970-01-01 00:00:00 UTC"]
    assert "pytest --resume runs/ab12" in words(page, "#commands .command")
    assert words(page, "#checks td:nth-child(2) code") == ["score"]
