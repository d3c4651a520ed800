"""Runs the manual's commands and examples as they are printed, but with tiny budgets."""

import os
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from logs import stored_run, write_sb3_logs
from scripted import TESTS, run
from studies import add_trials, journal_of
from terminal import started, training

from sb3_reins.__main__ import main
from sb3_reins.core.cli.arguments import build_parser
from sb3_reins.core.cli.batch import request_from
from sb3_reins.core.cli.tune import confirmed_plan
from sb3_reins.core.config.run_config import parse_config
from sb3_reins.core.config.yaml_io import read_settings
from sb3_reins.core.studies.runner import write_best
from sb3_reins.core.supervisor.notifications import read_notification_settings, settings_file
from sb3_reins.gui.app.single_instance import SingleInstance

PAGES = [TESTS.parent / "README.md", *sorted((TESTS.parent / "docs").glob("*.md"))]
TINY = ["--steps", "64", "--set", "eval.every=0", "--set", "watch.probe=false"]
ENV = """
from gymnasium.envs.classic_control import CartPoleEnv

class ArmEnv(CartPoleEnv):
    def __init__(self, links=2):
        super().__init__()
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = (shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines())
    return [words[1:] for words in lines if words[:1] == ["reins"]]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Write the files that the manual speaks of."""
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    files = {
        "my_env.py": ENV,
        "robot/env.py": ENV,
        "train.py": "from stable_baselines3 import A2C\nA2C('MlpPolicy', 'CartPole-v1').learn(5)\n",
        "config.yml": "env: CartPole-v1\n",
        "hyperparams/ppo.yml": "LunarLander-v3: {n_timesteps: 1e6, policy: MlpPolicy, n_steps: 32, n_envs: 2}\n",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    for venv in (".venv", "robot/.venv"):
        Path(venv).symlink_to(sys.prefix)
    write_sb3_logs(tmp_path / "logs", ["csv"], [1, 2])


def obey(words, user, single_instance, lab):
    verb = words[0]
    words = [os.path.expanduser(each) for each in words if each != "--window"]  # noqa: PTH111
    if verb == "open":
        opened = []
        single_instance.launched_again.connect(opened.append)
        with started(*words) as process:
            user.wait_for(lambda: process.poll() is not None)
        return process.returncode or not opened
    if verb == "ctl" and lab and words[1].startswith("lab:"):
        with lab.as_home(), training(lab.home / "first", "--env", "CartPole-v1", "--steps", "1e9"):
            return main(words)
    if verb == "ctl":
        with training(Path("live").resolve(), "--env", "CartPole-v1", "--steps", "1e9"):
            return main(["ctl", "live", *words[2:]])
    if "slurm" in words:  # test_slurm.py has a cluster
        return not request_from(build_parser().parse_args(words)).seeds
    if verb == "tune":  # test_tune.py trains
        plan = confirmed_plan(build_parser().parse_args(words))
        journal = journal_of(plan)
        add_trials(journal, 1, lambda _: 0)
        stored_run("", {}, out=plan.folder_of(0).path)
        return not write_best(journal).best
    if verb == "batch":
        return main([*words, *TINY, "--seeds", "0"])
    if verb == "train":
        small = (
            []
            if {"td3", "runs/td3/config.yml", "runs/study/best.yml"} & set(words)
            else ["--set", "n_steps=32", "--set", "n_epochs=1"]
        )
        return main([*words, *TINY, *small, *([] if "--python" in words else ["--host", "thread"])])
    if verb == "resume":
        steps = 1024 if "--steps" in words or "runs/first" in words else 512
        return main([{"40k": "0"}.get(each, each) for each in words] + ["--steps", str(steps), "--host", "thread"])
    return main([*words, *(["--episodes", "1"] if verb == "eval" else [])])


@pytest.mark.long
@pytest.mark.parametrize("page", [each for each in PAGES if commands(each)], ids=lambda page: page.name)
def test_the_commands_work(page, project, user, request):
    lab = request.getfixturevalue("lab") if any("lab:" in " ".join(words) for words in commands(page)) else None
    single_instance = SingleInstance()
    single_instance.hand_over_or_listen(None)
    if any("RUN" in words for words in commands(page)):
        shutil.copytree(run(env="CartPole-v1", steps=64, n_steps=64, n_epochs=1).folder.path, "RUN")
    for words in commands(page):
        assert not obey(words, user, single_instance, lab), words
    single_instance.close()


def test_the_settings_are_understood(tmp_path, home):
    home.mkdir()
    examples = [block for page in PAGES for block in blocks(page, "yaml")]
    for block in examples:
        settings_file().write_text(block)
        assert (
            read_notification_settings().command
            if "desktop:" in block
            else parse_config(read_settings(settings_file())).env
        )
    assert len(examples) >= 3


def test_the_python_runs(monkeypatch):
    trained = run(env="CartPole-v1", steps=64, n_steps=64, normalize=True, eval__every=64, eval__episodes=1)
    monkeypatch.chdir(trained.folder.path)
    examples = "\n".join(block for page in PAGES for block in blocks(page, "python"))
    Path("examples.py").write_text(examples.replace("learn(10_000", "learn(1"))
    assert {"model", "points"} <= runpy.run_path("examples.py").keys()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
