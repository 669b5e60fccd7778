"""The pages by keyboard and by touch, at a phone's and a desktop's width, in two browsers."""

import colorsys
from functools import cache
from itertools import pairwise

import pytest
from click.testing import CliRunner

from janusmon.cli.main import janus
from janusmon.model.events import Kind
from tests.support.browsers import DESKTOP, PHONE, started
from tests.support.commands import dependency, wait_for
from tests.support.runs import RunBuilder

MS, US = 10**6, 10**3
COMPUTE, COPY = [0x4C, 0xB7, 0x84], [0xF0, 0xA3, 0x5E]
TYPES = ", ".join(f"lib::Layout{number}" for number in range(120))
LONG = f"void lib::solve<{TYPES}, lib::Forward>(float*)"
# Its short form is that of the next, so the page tells the two apart with a tag.
TWINS = "void one::scale<float>(float*)", "void other::scale<float>(float*)"
COMMANDS = {
    "run": "profile analyze {run}",
    "flame": "profile analyze {run} --focus=host",
    "graph": "debug graph {run}",
    "ranks": "profile analyze {traces}/kineto/dlrm-8rank",
    "folded": "debug graph {traces}/kineto/dlrm-8rank --max-nodes=30",
    "compare": "profile compare {run} {traces}/kineto/a100-triton.json.gz",
    "memory": "debug memory {traces}/kineto/h100-bert.json.gz",
}


def record(path):
    """Ten steps of 10 ms. The host loads for 6, in ranges 14 deep, and then the device works."""
    run = RunBuilder(path)
    thread, stream = run.thread(), run.stream()
    work = [(LONG, 6000, 8500), (TWINS[0], 8500, 9400), (TWINS[1], 9400, 9480)]
    work += [("ncclDevKernel_AllReduce", 9480, 9700), ("Memcpy DtoH", 9700, 10_000)]
    for step in range(10):
        at = step * 10 * MS
        run.add(Kind.STEP, thread, "step", at, at)
        for depth in range(14):
            run.add(Kind.RANGE, thread, f"load {depth:02}", at + depth, at + 5900 * US - depth)
        for number, (name, start, end) in enumerate(work):
            corr, launch_ns = 5 * step + number + 1, at + 6 * MS - 5 + number
            kind = Kind.COPY if "Memcpy" in name else Kind.KERNEL
            run.add(Kind.LAUNCH, thread, "launch", launch_ns, launch_ns + 1, corr=corr)
            run.add(kind, stream, name, at + start * US, at + end * US, corr=corr)
        run.add(Kind.SYNC, thread, "sync", at + 6 * MS, at + 10 * MS)
    run.finish()


@pytest.fixture(scope="module")
def pages(tmp_path_factory, traces):
    folder = tmp_path_factory.mktemp("pages")
    record(folder / "run.janus")

    @cache
    def written(name):
        words = [x.format(run=folder / "run.janus", traces=traces) for x in COMMANDS[name].split()]
        CliRunner().invoke(
            janus, [*words, f"--output={folder}/{name}.html"], catch_exceptions=False
        )
        return folder / f"{name}.html"

    return written


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with started(request.param) as running:
        yield running


@pytest.fixture(params=[PHONE, DESKTOP], ids=["phone", "desktop"])
def open_page(browser, pages, request):
    yield lambda name: browser.open(pages(name), request.param)
    assert browser.faults() == []


@pytest.fixture(params=["keyboard", "touch"])
def touch(request):
    return request.param == "touch"


def activate(page, touch, selector, at=0):
    if touch:
        page.touch([page.scroll_to(selector, at)])
    else:
        page.focus(selector, at)
        page.press("Enter")


def until(read, expected):
    """A browser may act on a touch after its driver has returned."""
    try:
        wait_for(lambda: read() == expected, timeout_s=30)
    finally:
        assert read() == expected


def details(page):
    return page.texts("#told > *")


def is_on_screen(page, selector):
    (width, height), [box] = page.size, page.boxes(selector)
    return 0 <= box["left"] < box["right"] <= width and 0 <= box["top"] < box["bottom"] <= height


def test_an_events_details_are_reached_with_its_whole_name(open_page, touch):
    page = open_page("run")
    page.scroll_to("#lanes")
    if touch:
        y, columns = page.painted(COMPUTE)
        page.touch([(columns[2], y)])
    else:
        page.focus("#lanes")
        page.press("Right", *["Down"] * 11)
    until(lambda: details(page)[1:], ["2.5 ms, at 6 ms, on stream 7", LONG])
    assert is_on_screen(page, "#details")
    assert page.each("#told", "each.scrollWidth <= each.clientWidth") == [True]
    if not touch:
        page.press("Tab", "End")
        rest = "each.scrollHeight - each.scrollTop - each.clientHeight < 2"
        until(lambda: page.each("#told:focus", rest), [True])
    activate(page, touch, "#next")
    until(lambda: details(page), ["scale<float>", "900 µs, at 8.5 ms, on stream 7", TWINS[0]])
    activate(page, touch, "#close") if touch else page.press("Escape")
    until(lambda: details(page), [])
    assert touch or page.texts("#lanes:focus") == [""]


@pytest.mark.parametrize(
    ("name", "figure", "mark", "at", "words"),
    [
        ("run", ".figure:has(.steps)", "g", 1, "Step 1: 10.0 ms"),
        ("flame", ".figure:has(.flame)", "span", 1, "load N"),
        ("graph", ".figure:has(.graph)", "g", None, LONG),
    ],
    ids=["steps", "flame", "graph"],
)
def test_every_picture_gives_its_details(open_page, touch, name, figure, mark, at, words):
    page = open_page(name)
    if at is None:
        at = page.each(f"{figure} {mark}", "each.dataset.full").index(LONG)
    if touch:
        activate(page, touch, f"{figure} {mark}", at)
    else:
        page.focus(figure)
        page.press(*["Right"] * (at + 1))
    until(lambda: words in details(page), True)
    assert is_on_screen(page, "#details")


def test_a_table_is_sorted_by_value_and_a_row_has_its_whole_name(open_page, touch):
    page = open_page("run")
    table = '[aria-label="Table of kernel"]'
    total = page.texts(f"{table} th").index("total")

    def column(at):
        return page.texts(f"{table} td:nth-child({at + 1})")

    activate(page, touch, f"{table} th button")
    until(lambda: [name[:5] for name in column(0)], ["ncclD", "scale", "scale", "solve"])
    largest_first = ["25.0 ms", "9.00 ms", "2.20 ms", "800 µs"]
    for expected in largest_first, largest_first[::-1]:
        activate(page, touch, f"{table} th button", total)
        until(lambda: column(total), expected)
    assert page.texts(f"{table} [aria-sort=ascending]") == ["total"]
    if touch:
        activate(page, touch, f"{table} td:first-child", 3)
    else:
        page.press(*["Down"] * 4)
    until(lambda: details(page)[-1:], [LONG])
    assert "total: 25.0 ms" in details(page)[1]


def test_find_takes_a_name_as_it_is_displayed_and_leads_to_it(open_page, touch):
    page = open_page("run")
    cut, tagged, *_ = page.texts('[aria-label="Table of kernel"] td:first-child')
    assert cut not in LONG and tagged not in TWINS[0]
    for pasted, first in (cut, LONG), (tagged, TWINS[0]), ("load 13", "load 13"), ("gone", None):
        page.touch([page.scroll_to("#find")]) if touch else page.focus("#find")
        until(lambda: page.texts("#find:focus"), [""])
        page.run(
            "all('#find')[0].select(); document.execCommand('insertText', 0, arguments[0])", pasted
        )
        assert page.text("#matches") == ("10 matches" if first else "0 matches")
        if first:
            activate(page, touch, "#find-next") if touch else page.press("Enter")
            until(lambda: first in details(page), True)  # noqa: B023
    page.run("document.activeElement.select()")
    page.press(*"load N")  # as a flame has it
    assert page.text("#matches") == "140 matches"


def test_the_plot_stays_still_while_it_is_zoomed_and_panned(open_page, touch):
    page = open_page("run")
    activate(page, touch, "#zoom-in")
    until(lambda: page.text("#view"), "Showing 50 ms from 25 ms")
    page.scroll_to("#lanes")
    place = page.boxes("#lanes")

    def ends():
        """The right edge of each copy. The first is at 30 ms, and they are 10 ms apart."""
        assert page.boxes("#lanes") == place
        _, columns = page.painted(COPY)
        return [x for x in columns if x + 1 not in columns]

    y, before = page.painted(COPY)[0], ends()
    x, pitch = before[2], before[2] - before[1]
    if touch:
        page.touch([(x, y), (x - pitch, y)])
        until(lambda: page.text("#view")[:20], "Showing 50 ms from 3")
        until(ends, pytest.approx(before, abs=2))
        page.touch([(x, y), (x, y)], [(x + 40, y), (x + 80, y)])
        until(lambda: page.text("#view")[:13], "Showing 25 ms")
        assert ends() == pytest.approx([x - 2 * pitch, x, x + 2 * pitch], abs=4)
    else:
        page.run("all('#lanes')[0].focus({ preventScroll: true })")
        page.press("d", *"w" * 21)  # past the closest zoom
        assert page.text("#view") == "Showing 100 ns from 60 ms"
        assert ends() == pytest.approx([x], abs=pitch / 20)  # a nanosecond


def test_a_findings_highlight_has_a_label_over_it(open_page, touch):
    page = open_page("run")
    assert page.texts("#marked") == []
    activate(page, touch, ".item button")
    until(lambda: page.text("#marked"), "host-starved: 6 ms on stream 7")
    assert is_on_screen(page, "#marked")
    [label], [plot] = page.boxes("#marked"), page.boxes("#lanes")
    _, edge = page.painted([0x14, 0x63, 0xBB])
    assert label["left"] - 2 <= edge[0] < edge[-1] <= label["right"] + 2
    assert label["bottom"] >= plot["top"] - 1
    page.press("Right")
    assert details(page)[1].endswith("on stream 7")


def darken(page):
    page.run("""for (const rule of document.styleSheets[0].cssRules)
        if (rule.conditionText?.includes("dark")) rule.media.mediaText = "all";
        document.documentElement.style.colorScheme = "dark";
        window.draw?.();""")


def test_the_host_shares_no_hue_with_the_device(open_page):
    page = open_page("run")
    page.focus("#lanes")
    page.press("w", "w")
    # The colours that fill something, in the plot above a y and in the row at that y.
    script = """const canvas = all("#lanes")[0], { width } = canvas;
        const y = Math.round(arguments[0] - canvas.getBoundingClientRect().top);
        return [[0, y - 24], [y + 1, 1]].map(([top, tall]) => {
          const { buffer } = canvas.getContext("2d").getImageData(0, top, width, tall).data;
          const pixels = new Uint32Array(buffer);
          return [...new Set(pixels.filter((x, at) => x >>> 24 === 255 && x === pixels[at + 1]))];
        })"""
    y, _ = page.painted(COMPUTE)
    for _ in "light", "dark":
        host, device = (
            [360 * colorsys.rgb_to_hsv(*each.to_bytes(4, "little")[:3])[0] for each in colours]
            for colours in page.run(script, y)
        )
        assert len(host) > len(device) == 3
        assert min(180 - abs(abs(a - b) - 180) for a in host for b in device) > 35
        darken(page)


def test_the_warning_that_runs_are_not_comparable_comes_first(open_page):
    page = open_page("compare")
    first = ".warnings p:first-child"
    assert page.text(first).startswith("Warning: The runs are not comparable")
    assert is_on_screen(page, first)
    assert page.boxes(first)[0]["bottom"] < min(x["top"] for x in page.boxes("a, .tile, section"))


def test_a_folded_critical_path_is_drawn_as_one_line(open_page):
    page = open_page("folded")
    # For each red arrow, the boxes that it touches, from its tail to its head.
    script = """const boxes = [...each.querySelectorAll("g rect")];
        return [boxes.flatMap((box, at) => box.getAttribute("stroke").includes("bad") ? at : []),
          [...each.querySelectorAll("path.bad")].map((path) => {
            const length = path.getTotalLength(), touched = new Set();
            for (let step = 0; step <= 40; step++) {
              const { x, y } = path.getPointAtLength((length * step) / 40);
              boxes.map((box) => box.getBBox()).forEach((b, at) => x > b.x - 1 && y > b.y - 1 &&
                x < b.x + b.width + 1 && y < b.y + b.height + 1 && touched.add(at));
            }
            return [...touched];
          })]"""
    drawn = page.each(".graph", f"{{ {script} }}")
    assert len(drawn) == (2 if page.size == PHONE else 1)
    for red, arrows in drawn:
        following = dict(arrows)
        line = list(set(red) - set(following.values()))
        while line[-1] in following:
            line.append(following.pop(line[-1]))
        assert sorted(line) == red and len(red) > 10
        assert sorted(map(list, pairwise(line))) == sorted(arrows)


def test_tab_reaches_every_table_picture_and_control(open_page):
    page = open_page("run")
    wanted = "a, button, input, canvas, .figure, .table"
    page.run("addEventListener('focusin', ({ target }) => target.dataset.reached = 1)")
    page.press(*["Tab"] * (len(page.texts(wanted)) + 1))  # Firefox stops at whatever scrolls
    assert all(page.each(wanted, "each.dataset.reached"))


@pytest.mark.parametrize("name", ["ranks", "flame", "graph", "compare", "memory"])
def test_a_page_fits_its_window_and_has_no_serious_fault_of_accessibility(open_page, name):
    page = open_page(name)
    assert page.run("return document.documentElement.scrollWidth") <= page.size[0]
    assert min(page.each("svg text", "12 * each.getScreenCTM().a"), default=12) > 9.5
    if page.size == PHONE:
        assert min(box["height"] for box in page.boxes("button, nav a, label")) >= 32
    else:
        darken(page)
    page.run("all('tr:nth-child(n + 5)').forEach((row) => row.remove())")  # they are all alike
    page.focus(".table")
    page.press("Down")
    page.run(dependency("axe/node_modules/axe-core/axe.min.js").read_text())
    faults = page.run("""return axe.run({ resultTypes: ["violations"] }).then(({ violations }) =>
        violations.map(({ impact, id, nodes }) => [impact, id, nodes[0].html]))""")
    assert [each for each in faults if each[0] in ("serious", "critical")] == []
