"""The doctor names what keeps an agent from learning, and is silent on healthy runs."""

import json
import random
import re
import sys

import gymnasium as gym
import numpy as np
import pytest
from scripted import CASES, branch, resume, run

from sb3_reins.__main__ import main
from sb3_reins.core.config.run_config import read_assignment
from sb3_reins.core.doctor.learning import episode_checks, progress_checks
from sb3_reins.core.doctor.learning.experience import EPISODE, Experience, RecentEpisode
from sb3_reins.core.doctor.learning.predictability import predictability_of
from sb3_reins.core.doctor.learning.value_ranges import ValueRanges
from sb3_reins.core.doctor.watch_steps import Sample
from sb3_reins.core.envs.reseeding import ReseedingWatch
from sb3_reins.core.runs.diagnosis import read_diagnosis

sys.path.append(str(CASES))

import not_learning

SEEN_EARLY = ("observation-scale", "reward-scale", "same-episode", "truncation", "short-horizon")
EARLY_CASES = [name for name, (code, _, _) in not_learning.CASES.items() if code in SEEN_EARLY]


def settings_of(name, *, healthy=False, **changes):
    _, settings, cure = not_learning.CASES[name]
    return settings | {"env": f"{not_learning.__file__}:{settings['env']}"} | (cure if healthy else {}) | changes


def briefly(name, **changes):
    return settings_of(name, steps=400 if name == "fahrenheit" else 2560, **changes)


def warnings(training):
    return [each.code for each in training.status.findings if each.severity != "info"]


@pytest.mark.parametrize("name", EARLY_CASES)
def test_an_early_cause_is_named_and_its_printed_fix_or_its_twin_is_silent(name):
    faulty = run(**briefly(name))
    assert warnings(faulty)[0] == not_learning.CASES[name][0]
    printed = re.findall(r"--set '?([^'\n]+)", faulty.folder.log.read_text())
    fix = {key: value for each in printed for key, value in read_assignment(each).items()}
    assert warnings(run(**briefly(name, healthy=not fix) | fix)) == []


@pytest.mark.long
@pytest.mark.parametrize("name", sorted(not_learning.CASES.keys() - set(EARLY_CASES)))
def test_a_cause_that_shows_in_training_is_named_and_its_twin_is_silent(name):
    faulty = run(**settings_of(name), eval__every=4000)
    assert warnings(faulty)[0] == not_learning.CASES[name][0]
    finding = faulty.status.findings[[each.code for each in faulty.status.findings].index(warnings(faulty)[0])]
    words = {"coins": "pay/coin", "hidden set point": "cannot be predicted", "broken heating": "checkpoint best"}
    assert words.get(name, "") in finding.message + finding.advice
    assert not finding.cleared
    assert warnings(run(**settings_of(name, healthy=True))) == []


@pytest.mark.parametrize(
    ("env", "code", "words"),
    [
        ("Pascals", "observation-scale", "'air' ranges from 101,326 to 101,350"),
        ("WholeDegrees", "observation-scale", "int32"),
        ("DarkCamera", "observation-scale", "nearly black"),
        ("Returns", "reward-scale", "Rewards range from"),
        ("SeededInReset", "same-episode", "draws from random"),
    ],
)
def test_the_trial_finds_it_before_any_training(env, code, words, capsys):
    assert main(["check", f"{not_learning.__file__}:{env}", "--json"]) == 0
    assert words in {each["code"]: each["message"] for each in json.loads(capsys.readouterr().out)["findings"]}[code]


def test_equal_action_bounds_are_reported_for_any_algorithm(tmp_path, capsys):
    (tmp_path / "flat.py").write_text(
        "import gymnasium as gym\n"
        "def make():\n"
        "    env = gym.make('Pendulum-v1')\n"
        "    env.action_space = gym.spaces.Box(2, 2, (1,))\n"
        "    return env\n"
    )
    assert main(["check", f"{tmp_path}/flat.py:make", "--algo=sac"]) == 0
    assert "[action-range]: The bounds of action 0 are equal" in capsys.readouterr().out


def test_integers_that_are_normalised_and_then_stored_as_integers_are_reported():
    training = run(**briefly("whole degrees", normalize=True))
    assert "integer dtype" in training.findings["observation-scale"].message


def test_symptoms_come_after_their_cause_without_fixes_of_their_own():
    settings = {"env": f"{not_learning.__file__}:Pascals", "env_kwargs": {"dial": True}, "algo": "sac"}
    training = run(**settings, steps=130, batch_size=16, learning_rate=0.01, policy_kwargs={"net_arch": [32, 32]})
    cause, symptom = (each for each in training.status.findings if each.needs_attention)
    assert (cause.code, symptom.code, symptom.fix) == ("observation-scale", "diverging", {})
    assert "follows from observation-scale" in symptom.advice
    assert re.findall(r"--set (\S+)", training.folder.log.read_text()) == ["normalize=true"]


class Starts(gym.Env):
    def __init__(self, draw):
        self.draw = draw

    def reset(self, *, seed=None, options=None):
        self.draw(self)


def new_generator(env):
    env.rng = np.random.default_rng(5)
    env.rng.random()


def drawn_once(env):
    if not hasattr(env, "rng"):
        env.rng = random.Random(1)
        env.rng.random()


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (new_generator, "self.rng"),
        (drawn_once, None),
        (lambda env: gym.Env.reset(env, seed=3), None),
        (lambda env: env.np_random.random(), None),
    ],
    ids=["seeded again", "a map made once", "a fixed start", "healthy"],
)
@pytest.mark.parametrize("may_draw", [False, True])
def test_only_a_generator_that_is_seeded_again_and_drawn_from_counts(draw, expected, may_draw):
    env = Starts(draw)
    watch = ReseedingWatch(env, may_draw=may_draw)
    assert [env.reset() or watch.look() for _ in range(3)][-1] == expected


@pytest.mark.parametrize(
    ("name", "lines", "is_reported"),
    [
        ("helper", ["self.shuffle()", "self.room = self.wanted = np.random.rand()"], True),
        ("local", ["self.room = self.wanted = np.random.default_rng(42).random()"], True),
        ("passed", ["seed is None or np.random.seed(seed)", "self.room = self.wanted = 0.0"], False),
        ("actions", ["self.action_space.seed(seed)", "self.room = self.wanted = 0.0"], False),
    ],
)
def test_the_trial_and_the_run_agree_on_a_reset_that_seeds(name, lines, is_reported, tmp_path, capsys):
    (tmp_path / f"seeds_{name}.py").write_text(
        f"import sys\nsys.path.append({str(CASES)!r})\nimport numpy as np\nimport not_learning\n"
        "class Env(not_learning.Thermostat):\n"
        f"    def shuffle(self): {'np.random.seed(0)' if name == 'helper' else 'pass'}\n"
        "    def pay(self): return super().pay() + np.random.rand()\n"
        "    def reset(self, *, seed=None, options=None):\n"
        f"        super().reset(seed=seed); {'; '.join(lines)}\n"
        "        return self.observe(), {}\n"
    )
    env = f"{tmp_path}/seeds_{name}.py:Env"
    assert main(["check", env, "--json"]) == 0
    checked = [each["code"] for each in json.loads(capsys.readouterr().out)["findings"] if each["severity"] != "info"]
    assert checked == warnings(run(env=env, steps=256, n_steps=256, n_epochs=1)) == ["same-episode"] * is_reported


def test_a_rare_reward_is_no_delayed_one():
    rewards = np.random.default_rng(0).random((40, 50)) < 1 / 12
    assert (
        episode_checks.reward_delay([RecentEpisode(each, True, None, None) for each in (rewards * 1.0).tolist()]) == 1
    )


def course_of(mean_at, *, noise=1.0, success_at=None, budget=100_000, until=1.0, began_untrained=True, seed=0):
    """Return the course of 1,000 episodes, whose mean return is a function of the share of the budget."""
    generator = np.random.default_rng(seed)
    shares = np.arange(1, int(1000 * until) + 1) / 1000
    history = np.zeros(len(shares), EPISODE)
    history["step"] = shares * budget
    history["reward"] = np.vectorize(mean_at, [float])(shares) + noise * generator.normal(size=len(shares))
    history["success"] = generator.random(len(shares)) < np.vectorize(success_at)(shares) if success_at else np.nan
    return progress_checks.Course(history, int(history["step"][-1]), 0, budget, began_untrained)


def judged(course):
    findings = (
        progress_checks.not_improving(course, lambda: None, {}),
        progress_checks.forgetting(course, list),
        progress_checks.reward_mismatch(course, lambda: None),
    )
    return [each.code for each in findings if each]


@pytest.mark.parametrize(
    ("mean_at", "options", "expected"),
    [
        (lambda share: 0, {}, ["not-improving"]),
        (lambda share: 0, {"until": 0.4}, []),
        (lambda share: 0, {"budget": 5000}, []),
        (lambda share: 0, {"began_untrained": False}, []),
        (lambda share: -200, {"noise": 0, "until": 0.7}, []),
        (lambda share: -200, {"noise": 0}, ["not-improving"]),
        (lambda share: 3 * share, {}, []),
        (lambda share: min(200 * share, 20), {}, []),
        (lambda share: 20 * (0.2 < share < 0.6), {}, ["forgetting"]),
        (lambda share: 20 * (0.2 < share < 0.9), {}, []),
        (lambda share: 20 * (share < 0.5), {"began_untrained": False}, ["forgetting"]),
        (lambda share: 20 * share, {"success_at": lambda share: 1 - share}, ["reward-mismatch"]),
        (lambda share: min(100 * share, 20), {"success_at": lambda share: 0.0}, ["reward-mismatch"]),
        (lambda share: 20 * share, {"success_at": lambda share: 0.0}, []),
        (lambda share: 20 * share, {"success_at": lambda share: share}, []),
    ],
)
def test_the_course_of_the_returns(mean_at, options, expected):
    assert all(judged(course_of(mean_at, seed=seed, **options)) == expected for seed in range(5))


def test_steady_returns_are_a_skill_where_the_untrained_ones_vary_widely():
    course = course_of(lambda share: 0, noise=0)
    course.history["reward"] = np.tile([-35, -5], 500)
    course.history["reward"][200:600] = -2
    assert judged(course) == ["forgetting"]


@pytest.mark.parametrize(("last_reward", "is_reported"), [(-5.0, True), (-1.0, False), (0.0, False)])
def test_shorter_episodes_are_a_fault_only_if_they_end_badly(last_reward, is_reported):
    first = np.array([(0, -80, 80, False, np.nan)] * 20, EPISODE)
    latest = np.array([(9, -9, 5, False, np.nan)] * 20, EPISODE)
    recent = [RecentEpisode([-1.0] * 4 + [last_reward], False, None, None)] * 20
    assert bool(episode_checks.ends_early(9, first, latest, recent)) == is_reported


def test_ranges_are_those_of_all_finite_rows_even_far_from_zero():
    rows = np.random.default_rng(0).normal([0, 1e9], [1, 0.01], (100, 2))
    ranges = ValueRanges()
    for batch in (rows[:7], [[np.nan, 1]], rows[7:]):
        ranges.add(batch)
    found = [ranges.low, ranges.high, ranges.mean, ranges.std]
    np.testing.assert_allclose(found, [rows.min(0), rows.max(0), rows.mean(0), rows.std(0)], rtol=1e-4)


def test_a_long_history_keeps_its_ends_and_an_even_middle():
    rows = [(step, 0, 1, False, 0) for step in range(50_000)]
    steps = Experience(gym.spaces.Discrete(2), 1, rows).history()["step"]
    assert (steps[:100].tolist(), steps[-500:].tolist()) == (list(range(100)), list(range(49_500, 50_000)))
    assert len(steps) <= 2000
    assert np.diff(steps).max() < 60


def test_a_resumed_run_is_judged_against_its_untrained_start():
    settings = settings_of("tiny rate", steps=2048, n_epochs=1)
    assert warnings(branch(run(**settings), steps=10_240)) == ["not-improving"]


@pytest.mark.parametrize("algo", ["ppo", "ppo_lstm", "dqn", "qrdqn", "sac", "td3", "tqc"])
def test_every_kind_of_critic_is_compared_with_the_returns(algo):
    dial = algo in ("sac", "td3", "tqc")
    size = {"n_steps": 128, "n_epochs": 1} if "ppo" in algo else {"learning_starts": 120, "batch_size": 8}
    env = f"{not_learning.__file__}:Thermostat"
    training = run(env=env, env_kwargs={"dial": dial}, algo=algo, steps=128, gamma=0, **size)
    diagnosis = read_diagnosis(training.folder.diagnosis)
    assert len(diagnosis.values) == len(diagnosis.returns) > 100
    # Without a discount, a return is its step's reward.
    assert diagnosis.reward.low <= min(diagnosis.returns) < max(diagnosis.returns) <= diagnosis.reward.high
    assert sum(diagnosis.actions[0].shares) == pytest.approx(1, abs=0.01)


def test_constant_and_saturated_observations_are_marked(tmp_path):
    (tmp_path / "marked.py").write_text(
        "import gymnasium as gym, numpy as np\n"
        "def make():\n"
        "    observe = lambda o: np.float32([o[0], 0.5, np.clip(o[1] * 5, -1, 1), o[2] > 0])\n"
        "    space = gym.spaces.Box(np.float32([-9, 0, -1, 0]), np.float32([9, 1, 1, 1]))\n"
        "    return gym.wrappers.TransformObservation(gym.make('CartPole-v1'), observe, space)\n"
    )
    diagnosis = read_diagnosis(run(env=f"{tmp_path}/marked.py:make", steps=256, n_steps=256).folder.diagnosis)
    assert [each.mark for each in diagnosis.observations] == ["", "constant", "saturated", ""]
    assert diagnosis.reward.mark == "constant"


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"step": 1, "observations": [3]}', "\\xff"])
def test_a_damaged_diagnosis_reads_as_none(text, tmp_path):
    (tmp_path / "diagnosis.json").write_text(text)
    assert read_diagnosis(tmp_path / "diagnosis.json") is None


@pytest.mark.parametrize(("best_by", "step"), [("reward", 60), ("success", 20), ("mean_ep_length", 40)])
def test_best_goes_by_the_chosen_metric(best_by, step, tmp_path):
    (tmp_path / f"by_{best_by}.py").write_text(
        "from odd_envs import Lively\n"
        "class Told(Lively):\n"
        "    def reset(self, *, seed=None, options=None):\n"
        "        self.age = 0\n"
        "        self.episode = getattr(self, 'episode', -1) + 1 if seed == 10_000 else 2 if seed else self.episode\n"
        "        return super().reset(seed=seed)\n"
        "    def step(self, action):\n"
        "        self.age += 1\n"
        "        length, reward, success = [(2, 1, True), (4, 1, False), (3, 9, False)][self.episode]\n"
        "        return super().step(action)[0], reward, self.age == length, False, {'is_success': success}\n"
    )
    settings = {"eval__every": 20, "eval__episodes": 1, "eval__best_by": best_by}
    training = run(env=f"{tmp_path}/by_{best_by}.py:Told", algo="a2c", steps=40, seed=1, **settings)
    training = resume(training, steps=60, eval__seed=5)
    assert [each.step for each in training.checkpoints if each.kind == "best"] == [step]


def test_a_hidden_goal_is_told_from_a_seen_one_and_from_luck():
    def found(env):
        experience = Experience(env.observation_space, 1)
        env.reset(seed=0)
        env.action_space.seed(0)
        for step in range(1000):
            observation, reward, *ends, _ = env.step(action := env.action_space.sample())
            observation = env.reset()[0] if any(ends) else observation
            arrays = (np.array([each]) for each in (observation, action, reward, any(ends)))
            experience.add_to_stretch(Sample(step, *arrays, [{}]), None)
        return predictability_of(experience.stretch)

    assert found(not_learning.HiddenSetPoint()).persistence > 0.6
    assert found(not_learning.HiddenSetPoint(healthy=True)).explained > 0.9
    generator = np.random.default_rng(0)
    noisy = found(gym.wrappers.TransformReward(not_learning.Thermostat(), lambda _: generator.normal()))
    assert (noisy.is_unpredictable, noisy.shows_hidden_state) == (True, False)
    assert found(gym.make("FrozenLake-v1")) is None


def test_every_huge_number_is_named_or_counted(tmp_path, capsys):
    (tmp_path / "huge.py").write_text(
        "import gymnasium as gym, numpy as np\n"
        "def make():\n"
        "    sizes = np.float32([200, 1, 900, 300, 400, 500, 150])\n"
        "    space = gym.spaces.Box(-np.inf, np.inf, (7,))\n"
        "    return gym.wrappers.TransformObservation(gym.make('CartPole-v1'), lambda old: sizes + old[0], space)\n"
    )
    assert main(["check", f"{tmp_path}/huge.py:make"]) == 0
    output = capsys.readouterr().out
    assert "The observation's component 2 ranges from" in output
    assert "The same goes for component 5, component 4, component 3 and 2 more." in output
