"""The public C header, from C and from C++."""

import subprocess

import pytest

from janusmon.model.events import Direction, Kind
from tests.support.commands import janus, need
from tests.support.watched import watch

SOURCE = r"""
#include <janusmon.h>
#include <stdio.h>

static int early(int leave) {
    JANUSMON_SCOPE("early");
    if (leave)
        return 1;
    JANUSMON_SCOPE("never");
    return 0;
}

int main(void) {
    int64_t now = janusmon_now_ns();
    janusmon_push("outer");
    early(1);
    janusmon_mark("mark");
    janusmon_counter("depth", 2);
    janusmon_step();
    janusmon_pop();
    janusmon_pop();
    janusmon_record_kernel("dsp", "queue", "fir", now - 50, now - 20, 128, JANUSMON_UNKNOWN);
    janusmon_record_transfer(NULL, NULL, JANUSMON_DTOH, now - 10, now, 64);
    printf("%lld\n", (long long)now);
    return 0;
}
"""


def _build(tmp_path, compiler, *flags):
    program = tmp_path / "program"
    include = janus("doctor", "--include-dir").stdout.strip()
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{include}"]
    command = [need(compiler), *strict, *flags, "-", "-o", program, "-ldl"]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    return program


@pytest.mark.parametrize(
    "build", [("cc", "-std=c99", "-xc"), ("c++", "-std=c++11", "-xc++")], ids=["c", "c++"]
)
def test_a_program_that_links_nothing_of_ours_is_recorded(tmp_path, build):
    program = _build(tmp_path, *build)
    assert subprocess.check_output([program], text=True) == "0\n"
    run = watch([program], tmp_path)
    outer, early = run.rows(Kind.RANGE)
    mark, counter, _ = run.rows(Kind.MARK, Kind.COUNTER, Kind.STEP)
    assert (outer.name, early.name, mark.name, counter.name) == ("outer", "early", "mark", "depth")
    assert early.end_ns <= mark.start_ns <= outer.end_ns
    kernel, copy = run.rows(Kind.KERNEL, Kind.COPY)
    assert (kernel.name, kernel.lane.ident, kernel.value) == ("fir", "queue", 128)
    assert (kernel.start_ns, copy.end_ns) == (run.printed - 50, run.printed)
    assert (copy.flags, copy.value, copy.lane.ident) == (Direction.DtoH, 64, "default")


def test_annotations_can_be_compiled_out(tmp_path):
    run = watch([_build(tmp_path, "cc", "-DJANUSMON_DISABLE", "-xc")], tmp_path)
    assert run.printed == 0
    assert not run.rows(Kind.RANGE, Kind.KERNEL)
