"""Each case of `tests/cases` is trained from a terminal, and followed in the window. Both must tell its result."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest
import torch
from PySide6.QtWidgets import QApplication, QLabel
from scripted import CASES, TROUBLED
from stable_baselines3 import PPO, TD3
from terminal import started, status_of

from sb3_reins.__main__ import main
from sb3_reins.core.runs.checkpoints import list_checkpoints
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.metrics import read_metrics

pytestmark = pytest.mark.long

BRISK = ("--set=n_steps=512", "--set=n_epochs=1", "--set=batch_size=256", "--set=eval.episodes=1")


class Case:
    def __init__(self, user, folder, stack):
        self.user = user
        self.path = folder / "run"
        self.folder = RunFolder(folder / "run")
        self._stack = stack
        self._terminal = folder / "terminal.txt"

    def start(self, *arguments):
        output = self._stack.enter_context(self._terminal.open("w"))
        options = {"stdout": output, "stderr": subprocess.STDOUT, "cwd": self.path.parent}
        self.process = self._stack.enter_context(started(*arguments, **options))
        self.user.wait_for(lambda: self.folder.status.exists() or self.process.poll() is not None)
        assert self.folder.status.exists(), self.printed
        self.user.window.workspace.open(self.folder)
        self.user.wait_for(lambda: self.user.run)

    def train(self, env, *options):
        self.start("train", "--out", self.path, "--env", env if "/" in str(env) else f"{TROUBLED}:{env}", *options)

    @property
    def printed(self):
        return self._terminal.read_text()

    @property
    def status(self):
        return status_of(self.path)

    @property
    def metrics(self):
        return read_metrics(self.folder.metrics)

    @property
    def warnings(self):
        return [each for each in self.status.findings if each.severity != "info"]

    def finding(self, code, severity=None):
        """Wait until status.json, the terminal and the window all show it."""

        def shown():
            found = (each for each in self.status.findings if each.code == code and severity in (None, each.severity))
            finding = next(found, None)
            labels = {each.text() for each in self.user.page.diagnosis.findings.findChildren(QLabel)}
            return finding and f"{finding.severity} [{code}]" in self.printed and {code} <= labels and finding

        self.user.wait_for(lambda: shown() or (self.process.poll() is not None and code not in self.printed))
        assert shown(), self.printed
        return shown()

    def end(self, state="finished"):
        self.user.wait_for(lambda: self.process.poll() is not None and self.user.run.status.state.is_over)
        assert (self.status.state, self.process.returncode) == (state, int(state == "failed")), self.printed

    def ctl(self, *words):
        assert main(["ctl", str(self.path), *words]) == 0

    def newest_model(self):
        return PPO.load(max(list_checkpoints(self.folder), key=lambda each: each.step).path / "model.zip")


@pytest.fixture
def case(user, tmp_path):
    with ExitStack() as stack:
        yield Case(user, tmp_path, stack)


def test_rover_loads_its_own_core_and_plots_its_info(case):
    case.train(CASES / "rover" / "rover_env.py", "--steps=1024", *BRISK)
    case.end()
    assert not case.warnings
    assert 0 < case.metrics["info/hit_wall"]["value"].max() < 1
    assert case.metrics["info/distance/max"]["value"].max() == 1
    case.user.wait_for(
        lambda: {"info/distance", "info/hit_wall"} <= {each.metric for each in case.user.page.charts.small_metrics}
    )


def test_walk_raises_no_warning(case):
    case.train("Walk", "--steps=2048", *BRISK)
    case.end()
    assert not case.status.findings
    assert not case.user.page.banner.isVisible()


def test_no_control_resets_an_episode(case):
    case.train("NoEarlyReset", "--steps=1e6", *BRISK)
    case.user.wait_for(lambda: case.status.steps)
    for words in (["pause"], ["checkpoint"], ["evaluate"], ["takeover"], ["act", "[1]"], ["handback"], ["resume"]):
        case.ctl(*words)
    case.ctl("set", f"steps={case.status.steps + 1500}")
    case.end()
    assert not case.warnings
    assert set(case.metrics["episode/length"]["value"]) == {50}


def test_slow_is_not_stuck(case):
    case.train("Slow", "--steps=10", "--set=watch.probe=false")
    assert "2,048" in case.finding("budget-rounded").message
    case.user.wait_for(lambda: case.user.run.status.steps > 110)  # longer than any stall takes to show
    before = case.status.steps
    case.user.press("Ctrl+.")
    case.end("stopped")
    assert case.status.steps - before < 30  # three seconds of its steps
    assert not case.warnings


def test_arm_trains_without_gym_and_ends_at_its_budget(case):
    options = "--algo=td3", "--steps=1200", "--set=train_freq=[1,episode]", "--set=eval.episodes=1"
    case.train(CASES / "arm" / "arm_env.py", *options)
    assert "four values" in case.finding("old-api").message
    assert case.finding("endless-episode").fix == {"repair.time_limit": 1000}
    assert case.finding("no-exploration").fix["hyperparams.noise_type"] == "normal"
    case.finding("eval-capped")
    case.end()
    assert case.status.steps == 1200


def test_a_dead_sensor_is_found_and_force_stop_keeps_the_model(case, capsys):
    case.train("DeadSensor", "--steps=4096", "--set=watch.stall_after=3", *BRISK)
    assert "camera returned an empty frame" in case.finding("background-exception").message
    stall = case.finding("stalled")
    line = next(n for n, text in enumerate(TROUBLED.read_text().splitlines(), 1) if "self.frames.get()" in text)
    assert f"while collecting, at troubled.py, line {line}: " in stall.message
    assert "frames.get()" in case.user.page.banner.message.text()
    case.user.wait_for(lambda: (case.user.figure("phase"), case.user.figure("time")) == ("Stuck", "–"))

    case.ctl("stack")
    assert f'troubled.py", line {line}, in observe' in capsys.readouterr().out
    QApplication.clipboard().clear()
    case.user.press("Ctrl+Shift+C")
    case.user.wait_for(QApplication.clipboard().text)
    for part in ("[stalled]", "## Stack", "env: ", "stable_baselines3 2.", "## End of the log"):
        assert part in QApplication.clipboard().text()

    case.user.click(case.user.page.banner.fix_button)
    case.user.answer("Force stop")
    case.end("stopped")
    assert case.newest_model().num_timesteps == case.status.steps > 1024


def test_an_exception_shows_before_close_hangs(case):
    case.train("RaisesThenHangs", "--steps=4096", "--set=watch.stall_after=3", *BRISK)
    assert "KeyError: 'waypoint 17 is not on the map'" in case.finding("exception").message
    assert "threading.Event().wait()" in case.finding("close-hung").message
    case.end("failed")
    assert case.printed.index("[exception]") < case.printed.index("[close-hung]")
    assert case.newest_model().num_timesteps == 1500


def test_unplugged_has_no_signal(case):
    case.train("Unplugged", "--steps=512", *BRISK)
    assert "neither the observation nor the reward" in case.finding("no-signal").message
    case.end()


def test_a_simulator_gets_its_settings_from_the_fix_and_then_trains(case):
    case.train("LiveLink", "--steps=1e6", "--set=eval.every=512", *BRISK)
    assert "simulator.single_instance" in case.finding("exception", "warning").message
    assert case.status.state == "running"  # only the evaluation is dropped
    case.ctl("stop")
    case.end("stopped")
    case.user.click(case.user.page.banner.fix_button)
    case.user.wait_for(lambda: case.status.state == "running" and case.status.best_eval is not None)
    case.ctl("pause")
    time.sleep(1.5)  # the link drops after a second of silence
    case.ctl("resume")
    case.ctl("evaluate")
    case.ctl("stop")
    case.user.wait_for_end()
    assert (case.status.state, case.warnings) == ("stopped", [])
    assert (case.user.run.config.simulator.keepalive, case.user.run.config.simulator.single_instance) == (
        "ping",
        True,
    )
    assert len(case.metrics["time/longest_gap"])


def test_a_late_nan_is_traced_to_its_index_and_step(case):
    case.train("LateNan", "--steps=4096", *BRISK)
    finding = case.finding("non-finite", "error")
    case.end("failed")
    assert "Observation index 1 is nan at step 3,000" in finding.message
    assert all(torch.isfinite(each).all() for each in case.newest_model().policy.parameters())


@pytest.mark.parametrize("options", [(), ("--set=vec_env=subproc", "--set=n_envs=2")], ids=["alone", "workers"])
def test_a_native_crash_is_reported_and_again_after_a_resume(case, options):
    case.train("NativeCrash", "--steps=8192", "--set=watch.probe=false", *options)
    for attempt in range(2):
        if attempt:
            case.start("resume", case.path)
            case.user.wait_for(lambda: case.process.poll() is not None)
            assert "from step 0" in case.printed
        finding = case.finding("crashed")
        case.end("failed")
        assert "SIGABRT" in finding.message
        assert "os.abort()" in finding.message
        assert "in step" in finding.detail


def test_a_reused_buffer_is_copied(case):
    case.train("ReusedBuffer", "--algo=td3", "--steps=100", "--set=noise_type=normal", "--set=eval.every=0")
    case.finding("reused-buffer")
    case.end()
    buffer = TD3.load(case.folder.final / "model.zip")
    buffer.load_replay_buffer(case.folder.final / "replay_buffer.pkl")
    assert buffer.replay_buffer.next_observations[49, 0, 1] == 1  # the clock, at the episode's last step


def test_offset_actions_are_rescaled_by_the_fix(case):
    case.train("OffsetActions", "--steps=512", *BRISK)
    assert "clipped to 5" in case.finding("action-range").message
    case.end()
    case.user.click(case.user.page.banner.fix_button)
    case.user.wait_for(lambda: case.user.run.folder != case.folder)
    case.user.wait_for_end()
    status = case.user.run.status
    assert (status.state, status.findings) == ("finished", ())
    assert np.max(status.action_spread) < 0.5 < np.max(case.status.action_spread)


def test_huge_frames_are_refused_with_a_size_that_fits(case, capsys):
    case.train("HugeFrames", "--algo=sac", "--set=watch.probe=false")
    finding = case.finding("memory", "error")
    case.end("failed")
    assert "TB" in finding.message
    size = finding.fix["hyperparams.buffer_size"]
    for options, exit_status in (([], 1), ([f"--set=buffer_size={size}"], 0)):
        assert main(["check", f"{TROUBLED}:HugeFrames", "--algo=sac", "--json", *options]) == exit_status
        codes = [each["code"] for each in json.loads(capsys.readouterr().out)["findings"]]
        assert ("memory" in codes) == bool(exit_status)


def test_a_plain_script_is_steered_and_prints_the_same_digest(case, tmp_path):
    script = CASES / "plain_script.py"
    with subprocess.Popen([sys.executable, script, tmp_path / "alone", "10000"], stdout=subprocess.PIPE) as alone:
        case.start("run", "--out", case.path, script, "watched", "10000")
        case.user.wait_for(lambda: case.status.steps)
        for verb in ("pause", "checkpoint", "step", "resume"):
            case.ctl(verb)
        case.end()
        assert alone.stdout.read().decode() in case.printed
    assert case.user.run.frame
    assert case.metrics["eval/mean_reward"]["step"].tolist() == [10_000]
    assert {each.name for each in (tmp_path / "watched").iterdir()} == {
        each.name for each in (tmp_path / "alone").iterdir()
    }
