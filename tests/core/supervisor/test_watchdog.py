"""Slow is told from stuck, wherever the user's code runs."""

import os

import pytest
from scripted import run
from terminal import status_of, training, wait_for

from sb3_reins.__main__ import main
from sb3_reins.core.doctor.stacks import Stack
from sb3_reins.core.runs.status import Phase
from sb3_reins.core.supervisor.watchdog import StallThreshold

WAITING_LINE = "(ctypes.PyDLL(None).sleep if self.holds_gil else time.sleep)(self.seconds)"


def test_a_stall_clears_when_the_run_moves_again():
    waits = {"waits_at": 5, "seconds": 4}
    trained = run(env="odd_envs:Lively", env_kwargs=waits, steps=64, n_steps=64, watch__stall_after=2)
    stall = trained.findings["stalled"]
    assert (stall.cleared, stall.step, WAITING_LINE in stall.message) == (True, 4, True)


def test_the_threshold_is_under_fifteen_seconds_and_grows_only_with_slow_steps():
    threshold = StallThreshold(slowest_call=0)
    for gap in (0.25, 0.25, 40):
        threshold.learn(Phase.COLLECTING, gap)
    assert threshold.seconds(Phase.COLLECTING) == 10
    threshold.learn(Phase.COLLECTING, 30)
    assert (threshold.seconds(Phase.COLLECTING), threshold.seconds(Phase.EVALUATING)) == (90, 10)
    assert StallThreshold(slowest_call=8).seconds(Phase.COLLECTING) == 24


@pytest.mark.long
@pytest.mark.skipif(os.name != "posix", reason="a process that holds the GIL is asked by a signal")
@pytest.mark.parametrize(("vec_env", "saved"), [("dummy", "could not be reached"), ("subproc", "saved first")])
def test_a_native_call_that_holds_the_gil_is_located(vec_env, saved, tmp_path):
    folder = tmp_path / "run"
    waits = "dict(waits_at=500, seconds=600, holds_gil=True)"
    settings = f"vec_env={vec_env}", f"env_kwargs={waits}", "watch.probe=false", "watch.stall_after=4"

    def stall():
        return next((each for each in status_of(folder).findings if WAITING_LINE in each.message), None)

    with training(folder, "--env=odd_envs:Lively", *(f"--set={each}" for each in settings)):
        finding = wait_for(stall)
        assert (finding.code, "holds the GIL" in finding.detail) == ("stalled", True)
        assert finding.detail.startswith("Environment 0" if vec_env == "subproc" else "The trainer")
        assert main(["ctl", str(folder), "kill"]) == 0
    assert saved in next(each.message for each in status_of(folder).findings if each.code == "force-stopped")


@pytest.mark.parametrize(
    ("calls", "is_loading"),
    [
        (["site-packages/torch/_dynamo/__init__.py <module>", "site-packages/sympy/__init__.py <module>"], True),
        (["my_env.py <module>", "site-packages/stable_baselines3/__init__.py <module>", "site-packages/a.py f"], True),
        (["site-packages/gymnasium/envs/registration.py make", "site-packages/carla/__init__.py <module>"], True),
        (["my_env.py __init__", "site-packages/carla/client.py connect"], False),
        (["site-packages/gymnasium/__init__.py <module>", "my_plugin.py <module>"], False),
    ],
)
def test_loading_a_library_is_not_taken_for_the_users_code(calls, is_loading):
    lines = tuple((f"/project/{file}", 1, function) for file, function in map(str.split, calls))
    assert Stack("The trainer", lines).is_loading_library == is_loading
