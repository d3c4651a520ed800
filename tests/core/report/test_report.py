"""A report is one page with the right figures, that needs no network and keeps users' text as text."""

import base64
import io
import shutil

import av
import numpy as np
import pytest
from bs4 import BeautifulSoup
from logs import stored_run, write_sb3_logs
from scripted import TESTS, run

from sb3_reins.__main__ import main
from sb3_reins.core.analysis.intervals import interval_95
from sb3_reins.core.runs.labels import STARTING_TAG, Labels, write_labels
from sb3_reins.core.runs.recordings import find_episode
from sb3_reins.core.runs.status import State
from sb3_reins.core.util.formatting import format_value

NASTY = '</title><script src="http://example.invalid/x.js"></script><img src=x onerror=alert(1)>'
CORRIDOR = {"env": "corridor:Corridor", "algo": "a2c", "steps": 300, "eval.every": 150, "eval.episodes": 5}


@pytest.fixture
def report(tmp_path):
    def report(*arguments):
        assert main(["export", *map(str, arguments), "--report", str(tmp_path / "report.html")]) == 0
        page = BeautifulSoup((tmp_path / "report.html").read_bytes(), "html.parser")
        assert not page.find_all(["script", "img", "link", "iframe", "a"])
        assert all(each["src"].startswith("data:") for each in page.find_all(src=True))
        return page

    return report


def section(page, heading):
    return page.find("h2", string=heading).parent


def cells(part):
    return [[each.get_text() for each in row.find_all("td")] for row in part.find("tbody").find_all("tr")]


def frames_of(page):
    with av.open(io.BytesIO(base64.b64decode(page.video["src"].partition(",")[2]))) as video:
        return sum(1 for _ in video.decode(video=0))


def test_a_runs_report_has_its_score_its_curves_its_versions_and_a_clip(report):
    training = run(**CORRIDOR)
    page = report(training.folder.path)
    results = np.load(training.folder.evaluations)["results"][-1]
    interval = " to ".join(map(format_value, interval_95(results.tolist())))
    ((_, runs, steps, score, given, _),) = cells(section(page, "Final scores"))
    assert (runs, steps, score, given) == ("1", "300", format_value(results.mean()), f"{interval}, over 5 episodes")
    titles = [each.get_text() for each in page.find_all("figcaption")]
    assert {"Evaluation reward", "Training reward", "Evaluation success rate", "Reward by term"} <= set(titles)
    assert "torch" in dict(cells(section(page, "Versions")))
    assert frames_of(page) == len(find_episode(training.folder, "300-median")) + 1


def test_a_batch_is_ranked_with_bands_and_the_settings_that_differ(report, tmp_path):
    steps = np.arange(1, 5001)
    for gamma, scores in ((0.5, [1, 3]), (0.9, [0, 10, 20, 30, 1000])):
        for seed, score in enumerate(scores):
            rewards = np.where(steps % 7, score, np.nan)
            metrics = {"episode/reward": (steps, rewards), "eval/mean_reward": ([5000], [score])}
            folder = stored_run("", metrics, out=tmp_path / "batch" / f"{gamma}_{seed}", gamma=gamma, seed=seed)
            write_labels(folder.labels, Labels(tags=(STARTING_TAG,) * (gamma == 0.5)))
    page = report(tmp_path / "batch")
    rows = cells(section(page, "Final scores"))
    assert [(row[0], row[1], row[3]) for row in rows] == [
        ("gamma=0.9best", "5", "20"),
        ("gamma=0.5starting settings", "2", "2"),
    ]
    assert "only 2 seeds" in section(page, "Final scores").get_text()
    assert cells(section(page, "Settings")) == [["gamma", "0.9", "0.5"], ["seed", "0, 1, 2, 3, 4", "0, 1"]]
    training = page.find("figcaption", string="Training reward").parent
    assert [len(each["points"].split()) for each in training.find_all(["polygon", "polyline"])] == [100, 50] * 2
    assert "nan" not in str(training)


def test_of_equal_scores_the_surer_one_is_best(report):
    seeds = {0.5: [100, 500, 500, 500, 500], 0.9: [500] * 5}
    folders = [
        stored_run("run", {"eval/mean_reward": ([10], [score])}, gamma=gamma, seed=seed)
        for gamma, scores in seeds.items()
        for seed, score in enumerate(scores)
    ]
    rows = cells(section(report(*(each.path for each in folders)), "Final scores"))
    assert [(row[0], row[3]) for row in rows] == [("gamma=0.9best", "500"), ("gamma=0.5", "500")]


def test_users_text_stays_text(report):
    metrics = {f"reward_terms/{NASTY}": ([1, 2], [1, 2]), "episode/reward": ([1, 2], [np.inf, 1e308])}
    folder = stored_run("run", metrics, env_kwargs={"name": NASTY})
    write_labels(folder.labels, Labels(NASTY + "\ud800", note=NASTY))
    page = report(folder.path)
    for part in (page.title, *(section(page, each) for each in ("Curves", "Findings and notes", "Settings"))):
        assert "<img src=x onerror=alert(1)>" in part.get_text()


def test_other_tools_logs_and_a_run_without_points_are_reported(report, tmp_path):
    write_sb3_logs(tmp_path / "logs", ["csv"], [80, 160])
    page = report(tmp_path / "logs", stored_run("empty", {}, State.FAILED).path)
    assert "Not finished, but failed: empty_1." in page.get_text()
    assert [row[3] for row in cells(section(page, "Final scores"))] == ["20", "–"]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"simulator.single_instance": True}, "never replayed"),
        ({"env_kwargs": {"drifts_at": 1}}, "does not repeat"),
        ({"env": "toy_envs:ActionRewardEnv"}, "draws no picture"),
    ],
)
def test_a_report_without_a_clip_says_why(report, settings, reason, capsys):
    page = report(run(**CORRIDOR | {"steps": 5} | settings).folder.path)
    assert (page.video, reason in section(page, "The agent").get_text()) == (None, True)
    assert reason in capsys.readouterr().err


def test_a_checkpoint_is_loaded_for_the_clip_only_if_it_is_named(report, tmp_path):
    folder = shutil.copytree(TESTS / "released" / "6cfc8a3" / "runs" / "cartpole", tmp_path / "cartpole")
    assert "--checkpoint NAME" in section(report(folder), "The agent").get_text()
    assert frames_of(report(folder, "--checkpoint", "best")) > 5


def test_no_file_of_the_run_is_overwritten_but_an_earlier_report_is(capsys):
    folder = stored_run("run", {})
    for name, status in (("config.yml", 2), ("report.html", 0), ("report.html", 0), ("nowhere/report.html", 2)):
        assert main(["export", str(folder.path), "--report", str(folder.path / name)]) == status
    assert folder.config.read_text().startswith("env:")
