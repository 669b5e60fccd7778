"""A real SYCL program, on Intel's OpenCL runtime for the CPU."""

import json
import os
import sys
from pathlib import Path

import numpy as np

from janusmon.model.events import WORK, Direction, Flag, Kind
from tests.support.commands import dependency, record
from tests.support.stores import names

PROGRAMS = Path(__file__).parent / "programs"


def with_dpctl():
    """SYCL's wheels, and the `opencl-cpu` extra's, which have its OpenCL loader and runtime."""
    sycl = dependency("xpu/sycl") / "lib"
    return {
        "PYTHONPATH": str(next(sycl.glob("python3*/site-packages"))),
        "LD_LIBRARY_PATH": f"{sycl}:{sys.prefix}/lib",
        "OCL_ICD_FILENAMES": f"{sys.prefix}/lib/libintelocl.so",
    }


def label(event):
    if event.kind != Kind.COPY:
        return "fill" if event.kind == Kind.MEMSET else "kernel"
    memory = [each.name.lower() for each in (Flag.PAGEABLE, Flag.PINNED) if event.flags & each]
    return " ".join([Direction(event.flags & Flag.DIRECTION).name, *memory])


def test_every_kernel_copy_and_fill_matches_the_programs_own_events(intel_opencl, tmp_path):
    script = PROGRAMS / "sycl_usm.py"
    store, result = record(tmp_path, sys.executable, script, env=os.environ | with_dpctl())
    own = json.loads(result.stdout)
    work = store.events(kinds=WORK)
    work = work[np.argsort(work.corr)]
    assert [[label(each), each.value, each.duration_ns] for each in work.rows()] == own["work"]
    assert names(store, Kind.KERNEL) == {"shapes::AddOne<float>": 3}
    assert store.events(kinds=[Kind.LAUNCH]).corr.tolist() == work.corr.tolist()
    assert not store.losses

    changes = store.events(kinds=[Kind.MEMORY]).rows()
    found = [(each.aux, store.catalog.attrs[each.attrs]["space"], each.value) for each in changes]
    spaces, sizes = ["device", "device", "pinned", "managed"], [1 << 18, 1 << 18, 1 << 17, 1 << 16]
    made = list(zip(own["addresses"], spaces, sizes, strict=True))
    assert found == made + [(address, space, -size) for address, space, size in made]
