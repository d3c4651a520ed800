"""Whatever plain SB3 trains, Reins trains; and some things more."""

import numpy as np
import odd_envs
import pygame
import pytest
from scripted import describe_env, run

from sb3_reins.core.envs.adapters import adapted, adapted_action
from sb3_reins.core.envs.factory import make_env
from sb3_reins.core.envs.frames import TextFrame, TraceFrame
from sb3_reins.core.envs.legacy_gym.wrapper import innermost
from sb3_reins.core.envs.renderer import Renderer
from sb3_reins.core.errors import BadInput
from sb3_reins.core.protocol.commands import Subscribe

TINY = {"steps": 16, "n_steps": 16, "batch_size": 16, "n_epochs": 1}


@pytest.mark.parametrize(
    ("spaces", "policy", "note"),
    [
        ({"observes": "tuple"}, "auto", "Tuple observations become a Dict"),
        ({"observes": "nested"}, "auto", "arm_angle, arm_grip, clock"),
        ({"observes": "from five", "acts": "from five"}, "auto", "Discrete actions are counted from 0"),
        ({"observes": "grid", "acts": "grid"}, "auto", "MultiDiscrete actions are flattened"),
        ({"acts": "switches"}, "auto", "MultiBinary actions are flattened"),
        ({"acts": "two boxes"}, "auto", "one Box"),
        ({"acts": "two choices"}, "auto", "one MultiDiscrete"),
        ({"observes": "small image"}, "CnnPolicy", "enlarged 5 times"),
        ({"observes": "float image"}, "auto", "uint8"),
        ({"observes": "dict with a small image"}, "auto", "enlarged 6 times"),
    ],
)
def test_spaces_that_sb3_rejects_are_adapted_with_a_note(spaces, policy, note):
    trained = run(env="odd_envs:Spaced", env_kwargs=spaces, policy=policy, eval__every=16, eval__episodes=1, **TINY)
    finding = trained.findings["unsupported-space"]
    assert (finding.severity, note in finding.message, trained.status.best_eval) == ("info", True, 5)


@pytest.mark.parametrize("acts", ["from five", "grid", "switches", "two boxes", "two choices"])
def test_an_adapted_action_comes_back_as_it_was(acts):
    env = adapted(odd_envs.Spaced(acts=acts), None)
    own = env.unwrapped.action_space
    own.seed(0)
    for action in (own.sample() for _ in range(10)):
        np.testing.assert_equal(env._act(adapted_action(action, own)), action)


@pytest.mark.parametrize("observes", ["small image", "switches"])
def test_what_sb3_takes_is_left_alone(observes):
    trained = run(env="odd_envs:Spaced", env_kwargs={"observes": observes}, **TINY)
    assert not trained.findings


@pytest.mark.parametrize(("spaces", "cause"), [({"observes": "text"}, "Text"), ({"acts": "unbounded"}, "bounds")])
def test_what_no_wrapper_can_fix_is_refused(spaces, cause):
    with pytest.raises(BadInput, match=cause):
        describe_env("odd_envs:Spaced", spaces)


def test_the_oldest_api_is_translated():
    env = make_env("odd_envs:Plain", {})
    assert (env.reset(seed=4)[1], innermost(env).seeded_with) == ({}, 4)
    assert [env.step(0)[2:4] for _ in range(3)][1:] == [(False, False), (True, False)]
    env.reset()
    assert [env.step(1)[2:4] for _ in range(3)][2] == (False, True)


@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("DrawsOnDemand", None),
        ("DrawsByMode", None),
        ("DrawsThroughAGame", None),
        ("DrawsWithPygame", None),
        ("Spaced", "odd_envs:sketch"),
    ],
)
def test_each_way_to_draw_gives_a_frame(name, draw):
    env = make_env(f"odd_envs:{name}", {})
    np.testing.assert_array_equal(Renderer(env, draw).frame().pixels, np.full((4, 6, 3), 7))
    assert env.unwrapped.render_mode is None
    assert Renderer(env, "off").frame() is None
    pygame.display.quit()


def test_printed_text_is_a_frame_and_a_render_that_would_wait_is_left_alone(capsys):
    assert Renderer(odd_envs.Prints(), None).frame() == TextFrame("#.@")
    assert Renderer(odd_envs.OpensAWindow(), None).frame() is None
    assert not capsys.readouterr().out


def test_a_render_that_fails_gives_a_finding_and_traces():
    def watch(training):
        yield Subscribe(True)
        yield from training.until(lambda: training.frames)
        yield Subscribe(False)

    trained = run(watch, env="toy_envs:Faulty", env_kwargs={"delay": 0.002}, **TINY | {"steps": 512})
    assert "RuntimeError: no camera" in trained.findings["render"].message
    assert isinstance(trained.frames[0], TraceFrame)
