"""Every thread's stack beside a long stall."""

from janusmon.analysis.analyze import analyze
from janusmon.analysis.diagnose import diagnose
from janusmon.report import formats
from janusmon.report.contents import profile
from tests.support.programs import MS, S
from tests.support.sampling import LOAD, WAIT, dump, sample, stalling


def stacks_of(store):
    (stall,) = (each for each in diagnose(store).findings if each.rule == "stall")
    return stall.stacks


def places(stacks):
    return {each.threads: [frame.name for frame in each.frames] for each in stacks.threads}


def test_the_stacks_are_the_stalls_own_and_threads_in_one_place_are_one_entry():
    def read(run, start_ns):
        dump(run, ["a.py(1): before"], 9 * S, start_ns - 100 * MS)
        dump(run, ["a.py(1): first"], S, start_ns + S)
        for ident, frames in ((7, WAIT), (100, LOAD), (8, WAIT)):
            dump(run, frames, 2 * S, start_ns + 2 * S, ident, f"worker {ident}")

    found = places(stacks_of(stalling(read)))
    assert list(found.items()) == [(("main thread",), LOAD), (("worker 7", "worker 8"), WAIT)]


def test_without_py_spy_sampled_frames_serve_or_else_one_line_says_why():
    def refused(run, start_ns):
        dump(run, [], S, start_ns + S, reason="py-spy is not installed.")

    def sampled(run, start_ns):
        refused(run, start_ns)
        sample(run, [(start_ns, start_ns + 3 * S, LOAD)])

    assert places(stacks_of(stalling(sampled))) == {("main thread",): LOAD}
    assert stacks_of(stalling(sampled, 300 * MS)) is None
    analysis = analyze(stalling(refused))
    text = formats.render(profile.report(analysis), "text", analysis)
    assert text.count("No Python stacks: py-spy is not installed.\n") == 1


def test_frames_stay_text_in_every_report_and_library_frames_are_counted():
    odd = "<i>\x1b[2J.py(1): [x](y)"

    def read(run, start_ns):
        dump(run, [odd, *["torch/nn.py(1): call"] * 30], S, start_ns + S)
        sample(run, [(start_ns, start_ns + 3 * S, [odd])])

    analysis = analyze(stalling(read))
    report = profile.report(analysis, "host")
    text, page = (formats.render(report, each, analysis) for each in ("text", "html"))
    assert "    <i>\\x1b[2J.py(1): [x](y)\n    … 26 library frames\n" in text
    assert "3.00 s  <i>\\x1b[2J.py: [x](y)" in text
    assert 'data-tip="&lt;i&gt;\\x1b[2J.py: [x](y)&#10;3.00 s' in page
    assert "<i>\\" not in page
    assert "\x1b" not in text + page + formats.render(report, "markdown", analysis)
