import csv
import io
import json
import os
import time
from dataclasses import replace

import numpy as np
import pytest
from logs import list_runs

from sb3_reins.core.analysis.export import metric_rows, write_rows
from sb3_reins.core.config.run_config import parse_config
from sb3_reins.core.errors import BadInput
from sb3_reins.core.runs.create_and_find import create_run, find_run
from sb3_reins.core.runs.listing import read_listed_run
from sb3_reins.core.runs.liveness import read_status
from sb3_reins.core.runs.metrics import POINT, MetricWriter, read_metrics
from sb3_reins.core.runs.read_whole_run import read_run
from sb3_reins.core.runs.status import State, Status, write_status
from sb3_reins.core.util import atomic

CONFIG = parse_config({"env": "CartPole-v1"})


def write(store, points, first_step=0):
    writer = MetricWriter(store, first_step)
    writer.add(
        {name: np.array([(step, 1e9 + step, value) for step, value in rows], POINT) for name, rows in points.items()}
    )
    writer.flush()


def test_a_later_segment_hides_what_lies_beyond_its_start(tmp_path):
    write(tmp_path, {"a": [(1, 1), (2, 2), (3, 3)], "gone": [(3, 0)]})
    write(tmp_path, {"a": [(3, 30), (4, 40)]}, first_step=2)
    assert {name: points["value"].tolist() for name, points in read_metrics(tmp_path).items()} == {"a": [1, 2, 30, 40]}


def test_a_point_cut_short_by_a_crash_is_ignored(tmp_path):
    write(tmp_path, {"a": [(1, 1), (2, 2)]})
    file = tmp_path / "0" / "0.bin"
    file.write_bytes(file.read_bytes()[:-5])
    assert read_metrics(tmp_path)["a"]["step"].tolist() == [1]


def test_points_that_could_not_be_written_are_written_later(tmp_path):
    writer = MetricWriter(tmp_path / "store")
    (tmp_path / "store").write_text("in the way")
    writer.add({"a": np.array([(1, 0, 1)], POINT)})
    with pytest.raises(OSError, match="store"):
        writer.flush()
    (tmp_path / "store").unlink()
    writer.add({"a": np.array([(2, 0, 2)], POINT)})
    writer.flush()
    assert read_metrics(tmp_path / "store")["a"]["step"].tolist() == [1, 2]


def test_a_run_is_never_overwritten(tmp_path):
    assert [create_run(CONFIG, "ALE/Pong").name for _ in range(2)] == ["ALE-Pong_1", "ALE-Pong_2"]
    (tmp_path / "empty").mkdir()
    create_run(CONFIG, "", tmp_path / "empty")
    (tmp_path / "file").write_text("mine")
    for taken in ("empty", "file", "file/below"):
        with pytest.raises(BadInput, match=taken if os.name == "posix" else taken.partition("/")[0]):
            create_run(CONFIG, "", tmp_path / taken)
    assert (tmp_path / "file").read_text() == "mine"


def test_runs_are_listed_and_found_wherever_they_are(tmp_path):
    at_home = create_run(CONFIG, "first")
    elsewhere = create_run(CONFIG, "", tmp_path / "é 2")
    create_run(CONFIG, "damaged").status.write_text("{")
    assert [run.folder for run in list_runs()] == [elsewhere, at_home]
    assert find_run("é 2") == find_run(str(elsewhere.path)) == elsewhere
    with pytest.raises(BadInput, match="Did you mean first_1"):
        find_run("frist_1")
    with pytest.raises(BadInput, match="not a run folder"):
        find_run(str(tmp_path))


def test_a_run_without_a_heartbeat_reads_as_failed(tmp_path):
    running = Status(state=State.RUNNING, steps=7, heartbeat=time.time())
    write_status(tmp_path / "status.json", running)
    assert read_status(tmp_path / "status.json") == running
    write_status(tmp_path / "status.json", replace(running, heartbeat=time.time() - 60))
    dead = read_status(tmp_path / "status.json")
    assert (dead.state, [finding.code for finding in dead.findings]) == (State.FAILED, ["crashed"])


def test_a_newer_format_is_refused():
    folder = create_run(CONFIG, "future")
    folder.status.write_text(json.dumps({"format": 99}))
    with pytest.raises(BadInput, match="newer version"):
        read_run(folder)


def test_a_swap_that_was_cut_short_is_finished_on_opening():
    folder = create_run(CONFIG, "run")
    write_status(folder.status, Status(state=State.FAILED))
    with atomic.staged(folder.best) as staging:
        (staging / "model.zip").write_text("old")
    staging.mkdir()
    (staging / "model.zip").write_text("new")
    folder.best.rename(folder.path / ".best.old")
    read_run(folder)
    assert (folder.best / "model.zip").read_text() == "new"


def test_an_export_is_exact_and_names_stay_text(tmp_path):
    folders = [create_run(CONFIG, "", tmp_path / parent / name) for parent, name in ("a=", "bx", "cx")]
    for folder in folders:
        write(folder.metrics, {'@odd,"name"': [(5, 0.1 + 0.2), (6, np.nan)]})
    output = io.StringIO()
    write_rows(output, metric_rows([(read_listed_run(each), read_metrics(each.metrics)) for each in folders]))
    rows = list(csv.reader(io.StringIO(output.getvalue())))
    assert rows[:3] == [
        ["run", "metric", "step", "wall_time", "value"],
        ["'=", '\'@odd,"name"', "5", "1000000005.0", "0.30000000000000004"],
        ["'=", '\'@odd,"name"', "6", "1000000006.0", "nan"],
    ]
    assert [row[0] for row in rows[3::2]] == [str(folder.path) for folder in folders[1:]]
