"""The pages, opened from disk in a real Chromium."""

import numpy as np
import pytest

import janusmon
from janusmon.model.events import Events, Kind
from tests.support.browsers import started
from tests.support.commands import janus, wait_for
from tests.support.networks import Network
from tests.support.runs import RunBuilder
from tests.support.training import Training

MS = 10**6
COMPUTE = [0x4C, 0xB7, 0x84]
MARKUP = "</script><script>document.title='ran'</script><img src=x.png><!--"


@pytest.fixture(scope="module")
def browser():
    with started("chromium") as running:
        yield running


@pytest.fixture
def open_page(browser, tmp_path):
    """Runs a command to a page and opens it. Any error, or request for another file, fails."""

    def run(*arguments):
        janus(*arguments, "--output", tmp_path / "page.html", "--force")
        return browser.open(tmp_path / "page.html")

    yield run
    assert browser.faults() == []


def starved(path, name="solve", origin_ns=0):
    """Ten steps, each 7 ms of loading and then a kernel of 3 ms."""
    run = RunBuilder(path)
    thread = run.thread(name=name)
    for step in range(10):
        at = origin_ns + step * 10 * MS
        run.add(Kind.STEP, thread, "step", at, at)
        run.add(Kind.RANGE, thread, f"load {name}", at, at + 7 * MS - 2)
        run.add(Kind.LAUNCH, thread, "launch", at + 7 * MS - 1, at + 7 * MS, corr=step + 1)
        run.add(Kind.KERNEL, run.stream(), name, at + 7 * MS, at + 10 * MS, corr=step + 1)
    run.finish()
    return path


def hover_on_a_kernel(page):
    page.scroll_to("#lanes")
    y, columns = page.painted(COMPUTE)
    page.hover((columns[5], y))
    return page.texts("#tip *")


def test_the_timeline_draws_what_ran_and_a_mouse_zooms_and_pans(open_page, tmp_path):
    page = open_page("profile", "analyze", starved(tmp_path / "run.janus"))
    assert page.text("#view") == "Showing 100 ms from 0 ns"
    assert hover_on_a_kernel(page) == ["solve", "3 ms, at 7 ms, on stream 7"]
    y, columns = page.painted(COMPUTE)
    starts = [x for x in columns if x - 1 not in columns]
    assert len(starts) == 10
    assert len(columns) / 10 / (starts[1] - starts[0]) == pytest.approx(0.3, abs=0.03)
    page.drag(page.scroll_to("#zoom-in"))
    assert page.text("#view") == "Showing 50 ms from 25 ms"
    x, y = page.scroll_to("#lanes")
    page.drag((x, y), (x - (starts[5] - starts[1]) / 2, y))
    assert page.text("#view") == "Showing 50 ms from 35 ms"
    assert page.texts("#details") == []
    page.wheel((x, y), -300)
    wait_for(lambda: page.text("#view").startswith("Showing 20.4 ms"))
    page.press("0")
    assert page.text("#view") == "Showing 100 ms from 0 ns"
    [before] = page.boxes("#lanes")
    page.drag(page.scroll_to("#threads"))
    assert page.boxes("#lanes")[0]["height"] < before["height"]


def test_a_finding_leads_to_its_place_even_in_epoch_nanoseconds(open_page, tmp_path):
    path = starved(tmp_path / "run.janus", origin_ns=1_800_000_000_123_456_789)
    page = open_page("profile", "analyze", path)
    assert page.text(".item").startswith("host-starved")
    assert len(page.texts("svg.steps g")) == 9
    page.drag(page.scroll_to(".item button"))
    assert page.text("#view").startswith("Showing 10.5 ms from ")
    name, facts = hover_on_a_kernel(page)
    assert (name, facts[:4]) == ("solve", "3 ms")


@pytest.mark.parametrize("options", [[], ["--focus=steps"]])
def test_one_chart_has_every_step_and_a_lone_stall_is_named(open_page, tmp_path, options):
    Training(3000).pause(MARKUP, [1437], 2000 * MS).record(path=tmp_path / "run.janus")
    page = open_page("profile", "analyze", tmp_path / "run.janus", *options)
    tips = page.each("svg.steps g", "each.dataset.tip")
    assert (len(tips), tips[0][:12], tips[-1][:20]) == (300, "Steps 0 to 9", "Steps 2,990 to 2,999")
    assert "The longest is step 1,437, with 2.02 s" in tips[143]
    assert len(page.texts("svg.steps .mark")) == len(page.texts("svg.steps .peak")) == 1
    assert page.texts("svg.steps > text")[-1].startswith(MARKUP[:25])
    assert page.run("return document.images.length") == 0


@pytest.mark.parametrize(
    "command",
    ["profile analyze --focus=host", "profile compare {}", "debug streams", "debug graph"],
)
def test_markup_in_a_name_stays_text(open_page, tmp_path, command):
    path = starved(tmp_path / "run.janus", name=MARKUP)
    page = open_page(*command.format(path).split(), path)
    assert MARKUP[:10] in page.text("section")
    if page.texts("#lanes"):
        assert hover_on_a_kernel(page)[0] == MARKUP
    page.focus(".figure, .table", len(page.texts(".figure, .table")) - 1)
    page.press("Down", "Down")
    assert page.text("#told")
    assert page.run("return [document.title === 'ran', document.images.length]") == [False, 0]


def test_the_awkward_names_are_shown_as_written(open_page, traces):
    page = open_page("profile", "analyze", traces / "awkward/names-are-text.json")
    assert {"[bold]gemm[/x", "=1+2 \\x1b[2J<b>scale</b>", "行列積_é"} <= set(page.texts("td"))


def test_a_huge_run_makes_a_small_page_that_says_what_is_summarised(open_page, tmp_path):
    run, count = RunBuilder(tmp_path / "run.janus"), 1_500_000
    names = np.array([run.catalog.name(f"kernel {number} " + "x" * 300) for number in range(9000)])
    chance = np.random.default_rng(1)
    start_ns = np.arange(count) * 10_000
    end_ns = start_ns + chance.integers(1, 10_000, count)
    columns = {"kind": Kind.KERNEL, "lane": run.stream(), "name": chance.choice(names, count)}
    run.writer.add(Events.of(start_ns, end_ns=end_ns, value=-1, **columns))
    run.finish()
    page = open_page("profile", "analyze", tmp_path / "run.janus")
    assert (tmp_path / "page.html").stat().st_size < 6_000_000
    assert "busy time, in cells of 7.50 ms" in page.text("#summarised")
    assert page.text("#view").endswith("summarised")
    assert len(page.painted(COMPUTE)[1]) > 900
    page.drag(page.scroll_to("#detail"))
    assert "summarised" not in page.text("#view")
    assert "8,700 more rows" in page.text("section")


@pytest.mark.parametrize(
    "command",
    [
        "profile analyze kineto/dlrm-8rank",
        "profile analyze kineto/cpu-only.json.gz",
        "profile analyze intra-kernel/gemm-per-warp.json.gz",
        "debug memory kineto/h100-bert.json.gz --track-transfers",
    ],
)
def test_real_traces_open_without_a_fault(open_page, traces, monkeypatch, command):
    monkeypatch.chdir(traces)
    assert len(open_page(*command.split()).texts("td")) > 4


def test_the_roofline_puts_each_shape_under_its_roof(open_page, tmp_path):
    def body(run):
        run.call("mm", MARKUP, MS, [4096, 4096], [4096, 4096])  # 44% of the peak, at 1,365 a byte
        run.call("mm", MARKUP, MS // 4, [8, 4096], [4096, 4096])

    Network(tmp_path / "run.janus").repeat(body)
    page = open_page("profile", "analyze", tmp_path / "run.janus")
    large, small = page.boxes(".roofline circle")
    [roof] = page.boxes(".roofline polyline")
    assert large["width"] == pytest.approx(2 * small["width"], rel=0.1)
    assert small["x"] < large["x"]
    assert roof["y"] < large["y"] + large["height"] / 2 < small["y"]
    assert "44% of peak" in page.each(".roofline circle", "each.dataset.tip")[0]


def test_a_profile_shows_its_report_in_a_notebook(browser, tmp_path):
    with janusmon.profile(activities=["cpu"]) as run:
        assert run._repr_html_() is None
        with janusmon.scope(f'"{MARKUP}'):
            pass
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f'<meta charset="utf-8"><title>notebook</title>{run._repr_html_()}')
    page = browser.open(notebook)
    assert page.run("return [document.title, document.images.length]") == ["notebook", 0]
    page.driver.switch_to.frame(0)
    assert MARKUP in page.texts("td.text")[0]
    page.focus(".table")
    page.press("Down")
    assert MARKUP in page.text("#told")
