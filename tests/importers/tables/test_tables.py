"""The CSV files of Nsight Systems and rocprofv3, as written and as spreadsheets save them."""

import csv
import gzip
import io
import random
from decimal import Decimal

import pytest

from janusmon.model.errors import JanusError
from janusmon.model.events import Direction, Flag, Kind
from janusmon.session.files import open_files
from tests.support.healthy import assert_read_right, healthy_work
from tests.support.traces import only, read, timeline

HEADER = "Start (ns),Duration (ns),Bytes (MB),SrcMemKd,DstMemKd,Device,Strm,Name\n"
WAYS = {"HtoD": ("Host", "Device"), "DtoH": ("Device", "Host")}


def nsys(work, rng):
    unit, places = rng.choice([("ns", -3), ("us", 0), ("ms", 3), ("sec", 6)])
    size_unit, size_places = rng.choice([("MB", 3), ("B", -3)])
    none, gpu, calls = rng.choice(["", "None"]), [], []

    def scaled(number, places):
        return Decimal(number).scaleb(-places) if places > 0 else number * 10**-places

    for each in work:
        row = {"CorrId": each.corr, "Device": "Test GPU (3)", "Strm": each.stream}
        row |= {"Name": each.name, "GrdX": 2048, f"Bytes ({size_unit})": none}
        if each.size:
            way = rng.choice([each.name, "-to-".join(WAYS[each.name])])
            row |= {"Name": f"[CUDA memcpy {way}]", "GrdX": none}
            row[f"Bytes ({size_unit})"] = scaled(each.size // 1000, size_places)
        call = {"Name": f"cuda{each.call}", "CorrID": each.corr, "Pid": 4100, "Tid": 4100}
        rows = [(calls, call, (each.launched, each.call_duration))]
        for table, cells, times in rows + [(gpu, row, each[1:3])] * each.recorded:
            names = f"Start ({unit})", f"Duration ({unit})"
            table.append({x: scaled(y, places) for x, y in zip(names, times, strict=True)} | cells)
    return {"r_cuda_gpu_trace.csv": gpu, "r_cuda_api_trace.csv": calls}


def rocprofv3(work, rng):
    agent, kernels, copies, calls = rng.choice([str, "Agent {}".format]), [], [], []
    for each in work:

        def times(start, duration, each=each):
            start_ns = 8 * 10**15 + 1000 * start + 7
            ends = {"Start_Timestamp": start_ns, "End_Timestamp": start_ns + 1000 * duration}
            return ends | {"Correlation_Id": each.corr}

        row = times(each.start, each.duration)
        if each.size and each.recorded:
            sides = [agent(4 if side == "Device" else 0) for side in WAYS[each.name]]
            row |= {"Source_Agent_Id": sides[0], "Destination_Agent_Id": sides[1]}
            copies.append(row | {"Direction": "_TO_".join(WAYS[each.name]).upper()})
        elif each.recorded:
            kernels.append(row | {"Agent_Id": agent(4), "Queue_Id": 1, "Kernel_Name": each.name})
        call = {"Domain": "HIP_RUNTIME_API", "Function": f"hip{each.call}", "Thread_Id": 9}
        calls.append(times(each.launched, each.call_duration) | call)
    tables = {"kernel": kernels, "memory_copy": copies, "hip_api": calls}
    return {f"9_{name}_trace.csv": rows for name, rows in tables.items()}


def saved(rows, rng):
    """By a spreadsheet of some country, after somebody has sorted it and given it a title."""
    delimiter, decimal, group = rng.choice(
        [(",", ".", ""), (",", ".", ","), (";", ",", ""), (";", ",", "."), ("\t", ",", "\u202f")]
    )
    marks, columns = str.maketrans({".": decimal, ",": group}), list(rows[0])
    rng.shuffle(columns)
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=delimiter,
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    )
    writer.writerows(rng.choice([[], [["Run of 3 May"] + [""] * (len(columns) - 1), []]]))
    writer.writerow(columns)
    for row in rng.sample(rows, len(rows)):
        cells = (row[name] for name in columns)
        writer.writerow(
            x if isinstance(x, str) else f"{Decimal(x):,f}".translate(marks) for x in cells
        )
    writer.writerows([[""] * len(columns)] * rng.randrange(3))
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("write", [nsys, rocprofv3])
def test_a_healthy_run_is_read_right_however_it_was_saved(tmp_path, write, seed):
    rng = random.Random(seed)
    work = healthy_work(rng)
    for name, rows in write(work, rng).items():
        (tmp_path / name).write_bytes(saved(rows, rng))
    files = sorted(tmp_path.iterdir())
    session = open_files(rng.choice([[tmp_path], files, [rng.choice(files)]]))
    assert_read_right(session.store, work, sizes=write is nsys)
    assert len(session.store.catalog.sources) == 1
    assert "was read together with" in session.store.notices[0].text


@pytest.fixture
def table(tmp_path):
    return lambda text, **options: read(tmp_path / "t.csv", text.encode(), **options)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (
            f"{HEADER}1.2E+15,5,,,,G (0),7,k",
            r"line 2 has the time 1\.2E\+15.*spreadsheet has rounded",
        ),
        (f"{HEADER}1,5,,,,G (0),7,k\n#####,5,,,,G (0),7,k", "line 3 has '#####' where a number"),
        (f"{HEADER}1,5,,,,G (0),7,k(a, b)", "line 2 has more cells"),
        (f"{HEADER.replace(',', ';')}1.234;5;;;;G (0);7;k", "1.234, which may be a fraction"),
        (f"{HEADER.replace('(ns)', '(ticks)')}1,5,,,,G (0),7,k", r"unit \(ticks\)"),
        (f"{HEADER.replace('Strm', 'x')}1,5,,,,G (0),7,k", "has no column Strm"),
        (HEADER, "no row with an event"),
        (f"{HEADER}1,5,,,,G (0),7,", "no row with an event"),
    ],
)
def test_what_would_have_to_be_guessed_is_refused(table, text, reason):
    with pytest.raises(JanusError, match=reason):
        table(text)


def test_what_nsys_prints_is_read_without_its_summaries(table):
    store = table(
        f"Processing [r.sqlite] with [cuda_gpu_trace.py]...\n{HEADER}10,5,,,,G (1),7,k\n"
        "\n ** Kernels:\nTime (%),Total Time (ns),Instances,Name\n100.0,5,1,k\n"
        "\nStart (ns),End (ns),Duration (ns),Name,PID,TID,Lvl\n2,9,7,:step,4,4,0\n"
    )
    assert timeline(store) == [("step", 2, 9), ("k", 10, 15)]
    assert [(x.index, x.name) for x in store.catalog.devices] == [(1, "G")]
    assert store.quality().skipped == 0


@pytest.mark.parametrize(
    ("cells", "flags", "size"),
    [
        (
            "0.000,Pageable,Device,G,7,[CUDA memcpy Host-to-Array]",
            Direction.HtoD | Flag.PAGEABLE,
            -1,
        ),
        ("4.194,Device,Pinned,G,7,[CUDA memcpy DtoH]", Direction.DtoH | Flag.PINNED, 4_194_000),
        ("1,Device,Device,G,7,[CUDA memcpy Peer-to-Peer]", Direction.PtoP, 10**6),
        (
            "1,Pageable,Managed,G,,[CUDA Unified Memory memcpy Host-to-Device]",
            Direction.HtoD,
            10**6,
        ),
    ],
)
def test_a_copy_has_its_direction_memory_and_size(table, cells, flags, size):
    row = only(table(f"{HEADER}1,5,{cells}\n"), Kind.COPY)
    assert (row.flags, row.value) == (flags, size)


def test_a_row_of_units_and_a_no_break_space_change_nothing(table):
    store = table("Start,Duration,Strm,Name\nms,us,,\n2,5,7,[CUDA\u00a0memset]\n")
    assert timeline(store, Kind.MEMSET) == [("Memset", 2_000_000, 2_005_000)]
    assert store.quality().skipped == 0


def test_a_row_of_only_some_units_is_no_event(table):
    store = table(f"{HEADER}-,-,MB,,,,-,\n1,5,,,,G,7,k\n")
    assert (timeline(store), store.quality().skipped) == ([("k", 1, 6)], 0)


@pytest.mark.parametrize(("last", "copies"), [("9,5,4,Pinned,Device,G,7,[CUDA mem", 1), ("9,5", 0)])
def test_a_last_row_that_is_cut_short_is_no_kernel(table, last, copies):
    store = table(f"{HEADER}1,5,,,,G,7,k\n{last}")
    assert timeline(store, Kind.KERNEL) == [("k", 1, 6)]
    assert len(timeline(store, Kind.COPY)) == copies
    assert ["t.csv has no line break" in x.text for x in store.notices if x.warning] == [True]


def test_migrations_are_named_since_their_cause_is_unknown(table):
    moved = "2,5,1,Pageable,Managed,G,,[CUDA Unified Memory memcpy HtoD]\n"
    (notice,) = table(f"{HEADER}1,9,,,,G,7,k\n{moved}").notices
    assert "Migrations of managed memory: 1." in notice.text


def test_coarse_times_and_rows_with_no_event_are_reported(table):
    store = table(
        f"{HEADER.replace('(ns)', '(s)')}1.25,0.01,,,,G,7,k\n,0.5,,,,G,7,k\n,0.51,,,,,,\n"
    )
    assert timeline(store) == [("k", 1_250_000_000, 1_260_000_000)]
    assert (store.quality().untimed, store.quality().skipped) == (1, 1)
    assert any("are rounded to 10" in x.text for x in store.notices if x.warning)


def test_rocprof_s_agents_name_and_number_the_devices(tmp_path):
    (tmp_path / "agent_info.csv").write_text(
        "Logical_Node_Id,Agent_Type,Cu_Count,Product_Name\n0,CPU,8,Host\n1,GPU,4,A\n2,GPU,228,B\n"
    )
    kernels = (
        "Agent_Id,Queue_Id,Kernel_Name,Start_Timestamp,End_Timestamp,"
        "Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z\n"
        "Agent 2,1,_Z1kPf.kd,5,9,64,1,1,1024,3,1\n"
    )
    store = read(tmp_path / "kernel_trace.csv.gz", gzip.compress(kernels.encode()))
    (device,) = store.catalog.devices
    assert (device.index, device.name, device.properties) == (1, "B", {"sm_count": 228})
    assert timeline(store) == [("k(float*)", 5, 9)]
    assert list(store.catalog.attrs[only(store, Kind.KERNEL).attrs]["grid"]) == [16, 3, 1]
