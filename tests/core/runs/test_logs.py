import csv
import io
import shutil
import time
import zipfile

import numpy as np
import pytest
from logs import MEAN, pairs, read_logs, write_sb3_logs
from scripted import TESTS, resume, run, stop_at
from stable_baselines3.common.monitor import load_results
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import masked_crc32c
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from sb3_reins.__main__ import main
from sb3_reins.core.runs.labels import Labels
from sb3_reins.core.runs.listing import LogLister, add_to_run_list
from sb3_reins.core.runs.logs.reader import LogReader
from sb3_reins.core.util import size_limits

PUBLIC = TESTS.parent.parent / "shared" / "logs"
needs_public_logs = pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public logs are not here")

EPISODES = [(12, 10.5), (42, -3.25), (1092, 1200.125)]
MONITOR = '#{"t_start": 1700000000.5, "env_id": null}\nr,l,t\n10.5,12,0.5\n-3.25,30,1.25\n1200.125,1050,2.5\n'
PROGRESS = f"{MEAN},time/total_timesteps,train/explained_variance\n1.5,2048,\n-2.25,4096,nan\n1200.5,6144,0.5\n"


def one(tmp_path, name, data):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    (found,) = read_logs(tmp_path)
    return found


def event_file(*events):
    file = io.BytesIO()
    for event in events:
        RecordWriter(file).write(event.SerializeToString())
    return file.getvalue()


def scalar(step, value, tag=MEAN, at=1000):
    return Event(
        wall_time=at + step / 1e6, step=step, summary=Summary(value=[Summary.Value(tag=tag, simple_value=value)])
    )


@needs_public_logs
@pytest.mark.parametrize(
    ("folder", "episodes", "mean", "evaluations", "last"),
    [
        ("zoo_ppo_cartpole", 316, 309.747, 10, (100_000, 500.0)),
        ("zoo_sac_pendulum", 100, -342.410, 2, (20_000, -97.987)),
        ("zoo_tqc_fetchpush", 20_000, -14.716, 20, (1_000_000, -7.1)),
    ],
)
def test_rl_zoo_folders(folder, episodes, mean, evaluations, last):
    (found,) = read_logs(PUBLIC / folder)
    rewards = found.metrics["episode/reward"]
    scores = pairs(found, "eval/mean_reward")
    assert (len(rewards), rewards["value"].mean()) == (episodes, pytest.approx(mean, abs=5e-4))
    assert rewards["step"][-1] == found.metrics["episode/length"]["value"].sum()
    assert (len(scores), scores[-1]) == (evaluations, pytest.approx(last, abs=5e-4))
    assert (found.settings["env"][:4].lower() in folder, "hyperparams.policy" in found.settings) == (True, True)
    assert ("episode/is_success" in found.metrics, found.notes) == ("fetch" in folder, ())


@needs_public_logs
def test_public_copies_of_one_run_are_joined_and_restarts_are_not():
    (joined,) = read_logs(PUBLIC / "ppo_csv_and_events")
    assert (len(pairs(joined, MEAN)), pairs(joined, MEAN)[-1]) == (25, pytest.approx((51_200, -12.21)))
    apart = [pairs(each, MEAN) for each in read_logs(PUBLIC / "ppo_restarted")]
    assert list(map(len, apart)) == [1, 49, 49, 123]
    assert [each[-1][1] for each in apart[1:3]] == pytest.approx([686.975, 653.03])


def resaved(text):
    return "\ufeff" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n")


@pytest.mark.parametrize(
    "text",
    [
        MONITOR,
        MONITOR.replace("\n", "\r\n").replace("\r\n", "\n", 1),
        MONITOR.replace("\n", "\r\r\n"),
        MONITOR.split("\n", 1)[1],
        MONITOR.split("\n", 2)[2],
        MONITOR.replace("t\n", "t,why,goal\n").replace("5\n", '5,fell,"[1, 2]"\n'),
        '"#{""t_start"": 1700000000.5";" ""env_id"": null}";\n' + resaved(MONITOR.split("\n", 1)[1])[1:] + ";;\n",
        MONITOR.replace("1200.125,1050", '"1,200.125","1,050"'),
        MONITOR.replace(",", "\t").encode("utf-16"),
    ],
)
def test_a_monitor_file_reads_the_same_however_it_was_saved(tmp_path, text):
    found = one(tmp_path, "monitor.csv", text)
    assert (pairs(found, "episode/reward"), found.notes) == (EPISODES, ())
    assert set(found.metrics) == {"episode/reward", "episode/length"}


@pytest.mark.parametrize(
    "text",
    [
        PROGRESS,
        resaved(PROGRESS),
        "sep=;\n" + PROGRESS.replace(",", ";"),
        "My run\n" + PROGRESS,
        "".join(f'"{line}"\n' for line in PROGRESS.splitlines()),
        PROGRESS.upper().replace("-2.25", "(2.25)"),
    ],
)
def test_a_progress_file_reads_the_same_however_it_was_saved(tmp_path, text):
    found = one(tmp_path, "progress.csv", text)
    assert (pairs(found, MEAN), found.notes) == ([(2048, 1.5), (4096, -2.25), (6144, 1200.5)], ())
    assert str(pairs(found, "train/explained_variance")) == "[(4096, nan), (6144, 0.5)]"


def test_bad_rows_are_counted_and_reported(tmp_path, capsys):
    (tmp_path / "0.monitor.csv").write_text(MONITOR + "7.0,7,3.08.0,8,3.1\n#DIV/0!,1,4\nlost,1,4\n5.0,5,4.5\n6.0,6")
    assert main(["export", str(tmp_path)]) == 0
    out, err = capsys.readouterr()
    rewards = [row["value"] for row in csv.DictReader(io.StringIO(out)) if row["metric"] == "episode/reward"]
    assert rewards == ["10.5", "-3.25", "1200.125", "5.0"]
    assert "0.monitor.csv: left out 4 bad rows, such as '7.0,7,3.08.0,8,3.1'" in err


def test_an_old_evaluation_row_has_the_step_of_the_row_before(tmp_path):
    found = one(tmp_path, "progress.csv", f"time/total_timesteps,{MEAN},eval/mean_reward\n10,1,\n,,7\n20,2,\n")
    assert (pairs(found, "eval/mean_reward"), pairs(found, MEAN)) == ([(10, 7)], [(10, 1), (20, 2)])


def test_the_environments_of_a_run_are_joined_in_time_and_an_older_run_is_not(tmp_path):
    for name, start, rows in (
        ("0", 100, "1,10,1\n3,10,9"),
        ("1", 101, "2,5,3"),
        ("2", 50, "9,9,1"),
        ("eval", 100, "8,8,5"),
    ):
        (tmp_path / f"{name}.monitor.csv").write_text(f'#{{"t_start": {start}}}\nr,l,t\n{rows}\n')
    (tmp_path / "3.monitor.csv").write_text('#{"t_start": 100}\nr,l,t\n')
    assert [pairs(each, "episode/reward") for each in read_logs(tmp_path)] == [
        [(9, 9)],
        [(10, 1), (15, 2), (25, 3)],
        [(8, 8)],
    ]


def test_all_of_sb3s_formats_make_one_run_with_its_evaluations_and_settings(tmp_path):
    folder = tmp_path / "deep" / "down"
    write_sb3_logs(folder, ["csv", "json", "tensorboard"], [100, 200, 300])
    np.savez(
        folder / "evaluations.npz", timesteps=[150, 300], results=[[[1], [3]], [[5], [5]]], successes=[[0, 1], [1, 1]]
    )
    (folder / "Toy-v0").mkdir()
    ordered = "!!python/object/apply:collections.OrderedDict\n- - - "
    (folder / "Toy-v0" / "config.yml").write_text(ordered + "net\n    - !!python/name:os.system ''\n")
    (folder / "Toy-v0" / "args.yml").write_text(ordered + "seed\n    - 3\n")
    (found,) = read_logs(tmp_path)
    assert (len(found.files), pairs(found, "train/loss")) == (4, [(200, 1 / 200), (300, 1 / 300)])
    assert (pairs(found, "eval/mean_reward"), pairs(found, "eval/success_rate")) == (
        [(150, 2), (300, 5)],
        [(150, 0.5), (300, 1)],
    )
    assert found.settings == {"env": "Toy-v0", "hyperparams.net": "os.system", "seed": 3}


def test_events_read_as_tensorboard_reads_them(tmp_path):
    rng = np.random.default_rng(0)
    steps = np.unique(rng.integers(0, 2 ** rng.integers(1, 60, 300)))
    events = [Event(wall_time=1, file_version="brain.Event:2")]
    events += [scalar(step, rng.normal(), tag) for step in steps.tolist() for tag in ("a", "b", "é/" + "long" * 70)]
    events.append(
        Event(
            step=3,
            summary=Summary(
                value=[Summary.Value(tag="picture", image=Summary.Image(encoded_image_string=bytes(9000)))]
            ),
        )
    )
    events.append(
        Event(wall_time=2, step=4, summary=Summary(value=[Summary.Value(tag="tf2", tensor=make_tensor_proto(0.25))]))
    )
    found = one(tmp_path, "events.out.tfevents.1.host", event_file(*events))
    theirs = EventAccumulator(str(tmp_path), {"scalars": 0}).Reload()
    expected = {tag: [(e.step, e.wall_time, e.value) for e in theirs.Scalars(tag)] for tag in theirs.Tags()["scalars"]}
    assert {name: points.tolist() for name, points in found.metrics.items()} == expected | {"tf2": [(4, 2, 0.25)]}


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (range(1100, 1400, 100), [13]),  # resumed from the end
        (range(800, 1400, 100), [13]),  # from an earlier checkpoint
        (range(300, 1400, 100), [13]),
        (range(100, 600, 100), [10, 5]),  # started again
        (range(2000, 7000, 2000), [10, 3]),  # with longer rollouts
    ],
)
def test_an_event_file_continues_another_only_if_it_was_resumed(tmp_path, later, expected):
    for number, steps in enumerate((range(100, 1001, 100), later, ())):
        (tmp_path / f"events.out.tfevents.{number}").write_bytes(
            event_file(*(scalar(s, number, at=1000 + number) for s in steps))
        )
    found = [pairs(each, MEAN) for each in read_logs(tmp_path)]
    assert (list(map(len, found)), found[-1][-len(later) :]) == (expected, [(step, 1) for step in later])


def test_logs_are_followed_as_they_grow_and_are_never_changed(tmp_path):
    events = tmp_path / "a" / "events.out.tfevents.1"
    table = tmp_path / "b" / "progress.csv"
    data = event_file(*(scalar(step, step) for step in (1, 2, 3)))
    events.parent.mkdir()
    events.write_bytes(data[:-9])
    add_to_run_list(tmp_path / "a")
    reader = LogReader()
    lister = LogLister()
    assert (len(pairs(reader.read([events])[0], MEAN)), lister.list()[0].status.steps) == (2, 2)
    events.write_bytes(data)
    (found,) = reader.read([events])
    assert (pairs(found, MEAN), found.notes, lister.list()[0].status.steps) == ([(1, 1), (2, 2), (3, 3)], (), 3)
    write_sb3_logs(table.parent, ["csv"], [10])
    assert set(reader.read([table])[0].metrics) == {MEAN, "time/total_timesteps"}
    write_sb3_logs(table.parent, ["csv"], [10, 20])  # a new column rewrites the file
    assert pairs(reader.read([table])[0], "train/loss") == [(20, 0.05)]
    before = table.read_bytes()
    assert main(["export", str(table.parent), "--csv", str(table)]) == 2
    assert (table.read_bytes(), set(tmp_path.glob("[ab]/*"))) == (before, {table, events})


def test_a_log_that_gains_a_file_keeps_its_place_and_labels(tmp_path):
    (tmp_path / "monitor.csv").write_text(MONITOR.split("\n", 1)[1])
    add_to_run_list(tmp_path)
    (before,) = (lister := LogLister()).list()
    write_sb3_logs(tmp_path, ["tensorboard"], [1000])
    lister.search_again()
    assert [(each.path, len(each.log_files)) for each in lister.list()] == [(before.path, 2)]
    before.relabel(Labels("mine"))
    assert [each.name for each in LogLister().list()] == ["mine"]


@pytest.mark.parametrize("formats", [["tensorboard"], ["csv"]])
def test_the_episodes_of_a_resumed_run_go_on_from_its_step(tmp_path, formats):
    write_sb3_logs(tmp_path / "logs", formats, [100, 200, 300])
    for file in list((tmp_path / "logs").glob("events*")):
        file.rename(file.with_name("events.out.tfevents.first"))
    (tmp_path / "logs" / "monitor.csv").write_text(f'#{{"t_start": {time.time()}}}\nr,l,t\n1,90,0\n2,200,0\n')
    write_sb3_logs(tmp_path / "logs", formats, [400, 500, 600])
    (found,) = read_logs(tmp_path)
    assert (pairs(found, "episode/reward"), "from step 300" in found.notes[0]) == ([(390, 1), (590, 2)], True)


def test_files_that_only_look_alike_stay_apart(tmp_path):
    for name, last in (("a", -100), ("b", -150)):
        rows = "".join(f"{step},{-200 if step < 8 else last},1,2,3\n" for step in range(1, 10))
        (tmp_path / f"progress_{name}.csv").write_text(f"time/total_timesteps,{MEAN},x,y,z\n{rows}")
        (tmp_path / "monitors").mkdir(exist_ok=True)
        (tmp_path / "monitors" / f"{name}.monitor.csv").write_text(MONITOR)
    assert len(read_logs(tmp_path)) == 4


def samples(folder):
    write_sb3_logs(folder, ["csv", "json", "tensorboard"], range(100, 2100, 100))
    (folder / "monitor.csv").write_text(MONITOR + "".join(f"{n}.5,{n},{n}.25\n" for n in range(3, 20)))
    np.savez_compressed(folder / "evaluations.npz", timesteps=[1, 2], results=[[1.0, 2.0], [3.0, 4.0]])
    return sorted(folder.iterdir())


@pytest.mark.parametrize("seed", range(3))
def test_a_cut_off_file_gives_its_good_prefix_or_says_why_not(tmp_path, seed):
    rng = np.random.default_rng(seed)
    for file in samples(tmp_path):
        data = file.read_bytes()
        (whole,) = read_logs(file)
        for size in rng.integers(0, len(data), 40):
            file.write_bytes(data[:size])
            for found in read_logs(file):
                assert found.metrics or found.notes
                # Text without a last line end may be whole or not. It is read, and a note says so.
                doubtful = any("may be cut short" in note for note in found.notes)
                for name in found.metrics:
                    part = pairs(found, name)[: -1 if doubtful else None]
                    assert part == pairs(whole, name)[: len(part)], (file.name, size)


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_file_never_crashes_and_a_checksummed_one_never_lies(tmp_path, seed):
    rng = np.random.default_rng(seed)
    for file in samples(tmp_path):
        data = file.read_bytes()
        (whole,) = read_logs(file)
        for _ in range(60):
            place = rng.integers(len(data))
            size = rng.choice([1, 4, 40])
            file.write_bytes(data[:place] + rng.choice([rng.bytes(size), b"9" * size, b'"']) + data[place + size :])
            for found in read_logs(file):
                assert found.metrics or found.notes
                assert all((np.diff(points["step"]) >= 0).all() for points in found.metrics.values())
                if file.suffix not in (".csv", ".json"):
                    assert all(set(pairs(found, name)) <= set(pairs(whole, name)) for name in found.metrics)


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def array_that_claims_terabytes():
    header = io.BytesIO()
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("results.npy", header.getvalue())
    return file.getvalue()


def record_that_claims(size):
    return size.to_bytes(8, "little") + masked_crc32c(size.to_bytes(8, "little")).to_bytes(4, "little")


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("evaluations.npz", lambda: npz(timesteps=[1], results=np.array([{}])), "is pickled, and is never loaded"),
        ("evaluations.npz", array_that_claims_terabytes, "unpacks to 8.0 TB, and the limit is 1 GB"),
        ("evaluations.npz", lambda: npz(steps=[1]), "no numbers called timesteps"),
        ("events.out.tfevents.1", lambda: record_that_claims(2**40), "the limit is 256,000,000"),
        ("events.out.tfevents.1", lambda: b"not one at all", "not a TensorBoard event file"),
        ("events.out.tfevents.1", lambda: event_file(*(scalar(1, 1, str(n)) for n in range(10_001))), "10,001 metrics"),
        ("progress.csv", lambda: b"a" * (size_limits.LINE_CHARACTERS + 1), "1,000,001 characters"),
        ("progress.csv", lambda: ",".join(f"m{n}" for n in range(10_001)).encode(), "10,001 columns"),
        ("progress.csv", lambda: b"a;b\n1;20.228.999.999\n", "taken its decimal points for thousands"),
        ("progress.csv", lambda: b"a;b\n2.048;21\n", "may mark thousands or decimals"),
        ("progress.csv", lambda: npz(a=[1]), "Save it as CSV"),
        ("progress.json", lambda: b"[" * 100_000, "one JSON object on each line"),
        ("monitor.csv", lambda: b"reward,l,t\n1,2,3\n", "no column r"),
        ("notes.txt", lambda: b"", "has no runs, event files"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, capsys, name, make, cause):
    (tmp_path / name).write_bytes(make())
    assert main(["export", str(tmp_path), "--csv", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_other_readers_get_a_resumed_runs_own_curves(tmp_path):
    done = resume(run(stop_at(256), expect="stopped", env="CartPole-v1", steps=640, n_steps=64, n_envs=2, n_epochs=1))
    rewards = done.metrics["episode/reward"]["value"].tolist()
    losses = done.steps_of("train/loss")
    assert sorted(load_results(done.folder.path)["r"]) == sorted(rewards)
    theirs = EventAccumulator(str(done.folder.path), {"scalars": 0}).Reload()
    assert [each.step for each in theirs.Scalars("train/loss")] == losses == [128, 256, 384, 512, 640]
    shutil.copytree(done.folder.path, tmp_path / "copy", ignore=shutil.ignore_patterns("status.json", "*.csv"))
    (copy,) = read_logs(tmp_path / "copy")
    assert copy.metrics["train/loss"]["step"].tolist() == losses


def test_an_episode_whose_reward_is_unreadable_still_counts_its_steps(tmp_path):
    (tmp_path / "monitor.csv").write_text(MONITOR.replace("-3.25", ""))
    (log,) = read_logs(tmp_path)
    assert pairs(log, "episode/reward") == [EPISODES[0], EPISODES[2]]


@pytest.mark.parametrize(("rewards", "is_evaluation"), [([[2, 1], [3, 4]], True), ([[5, 6], [7, 8]], False)])
def test_a_monitor_with_the_episodes_of_the_evaluations_is_no_training_curve(rewards, is_evaluation, tmp_path):
    (tmp_path / "monitor.csv").write_text('#{"t_start": 0}\nr,l,t\n' + "".join(f"{n},9,{n}\n" for n in range(1, 5)))
    np.savez(tmp_path / "evaluations.npz", timesteps=[500, 1000], results=rewards, ep_lengths=np.full((2, 2), 9))
    metrics = {name for log in read_logs(tmp_path) for name in log.metrics}
    assert ("eval/mean_reward" in metrics, "episode/reward" in metrics) == (True, not is_evaluation)
