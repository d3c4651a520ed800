"""Generate, from a seed, an environment and a plain SB3 script that trains on it."""

import random
from dataclasses import dataclass
from typing import NamedTuple


class Keeping(NamedTuple):
    """A way in which an environment keeps state: code for its module, for `__init__`, and for a value at each step."""

    value: str
    init: str = ""
    module: str = ""
    before: str = ""
    can_be_restored: bool = True
    is_hidden: bool = False
    """Every instance shares it, and Reins cannot see it, so that an evaluation's environment disturbs training."""


KEEPINGS = {
    "np_random": Keeping("self.np_random.random()"),
    "own generator": Keeping("self.rng.random()", "self.rng = np.random.default_rng(3)"),
    "own RandomState": Keeping("self.old.rand()", "self.old = np.random.RandomState(3)"),
    "own Random": Keeping("self.py.random()", "self.py = random.Random(3)"),
    "global NumPy": Keeping("np.random.rand()"),
    "global Python": Keeping("random.random()"),
    "bound NumPy": Keeping("self.uniform()", "self.uniform = np.random.uniform"),
    "bound Python": Keeping("self.draw()", "self.draw = random.random"),
    "bound own": Keeping("self.a() + self.g.random()", "self.g = np.random.default_rng(1); self.a = self.g.random"),
    "action space": Keeping(
        "float(np.sum(self.sample()))", "self.action_space.seed(1); self.sample = self.action_space.sample"
    ),
    "view": Keeping(
        "self.whole[1]", "self.whole = np.zeros(4); self.part = self.whole[:2]", before="self.part += 0.37"
    ),
    "views in a dict": Keeping(
        "self.views['column'][1]",
        "grid = np.zeros((3, 3), order='F'); self.views = {'row': grid[1, ::-1], 'column': grid.T[2]}",
        before="self.views['row'] += 0.21",
    ),
    "deque": Keeping(
        "sum(self.last) / 7", "self.last = collections.deque(maxlen=3)", before="self.last.append(self.t)"
    ),
    "closure": Keeping("self.tick()", "self.tick = ticker()"),
    "module generator": Keeping("RNG.random()", module="RNG = np.random.default_rng(5)"),
    "alias of a module's": Keeping("self.r.random() + OWN.random()", "self.r = OWN", "OWN = random.Random(5)"),
    "module counter": Keeping("COUNT * 0.13", module="COUNT = 0", before="global COUNT; COUNT += 1"),
    "module dict": Keeping("SEEN['n'][0] * 0.17", module="SEEN = {'n': [0]}", before="SEEN['n'][0] += 1"),
    "class counter": Keeping("Task.total * 0.19", before="Task.total += 1"),
    "other module": Keeping("helper.advance()", module="import helper"),
    "iterator": Keeping("next(self.steps) * 0.11", "self.steps = (n for n in range(10**6))", can_be_restored=False),
    "lock": Keeping("self.t * 0.3", "self.lock = threading.Lock()", can_be_restored=False),
    "tensor view": Keeping(
        "float(self.tensor[0])",
        "self.tensor = torch.zeros(3); self.head = self.tensor[:1]",
        "import torch",
        "self.head += 0.23",
        can_be_restored=False,
    ),
    "module closure": Keeping("TICK()", module="TICK = ticker()"),
    "module method": Keeping("DRAW()", module="DRAW = np.random.default_rng(2).random"),
    "module iterator": Keeping(
        "next(STEPS) * 0.11", module="STEPS = (n for n in range(10**6))", can_be_restored=False, is_hidden=True
    ),
}
HELPER = "LEVEL = [0.0]\n\n\ndef advance():\n    LEVEL[0] += 0.29\n    return LEVEL[0]\n"
OBSERVATIONS = {
    "box": ("spaces.Box(-1, 1, (2,), np.float32)", "np.float32([x, self.t / 20])"),
    "matrix": ("spaces.Box(-1, 1, (2, 2), np.float64)", "np.full((2, 2), x)"),
    "discrete": ("spaces.Discrete(5)", "int(x * 4.99)"),
    "multi-discrete": ("spaces.MultiDiscrete([3, 2])", "np.array([int(x * 2.99), self.t % 2])"),
    "dict": (
        "spaces.Dict(x=spaces.Box(-1, 1, (1,), np.float32), y=spaces.Box(0, 99, (1,), np.float32))",
        "{'x': np.float32([x]), 'y': np.float32([self.t])}",
    ),
}
ACTIONS = {
    "discrete": "spaces.Discrete(3)",
    "box": "spaces.Box(-1, 1, (2,), np.float32)",
    "multi-discrete": "spaces.MultiDiscrete([2, 3])",
    "multi-binary": "spaces.MultiBinary(2)",
}
ON_POLICY = {"n_steps": 16, "batch_size": 16, "n_epochs": 1}
OFF_POLICY = {"learning_starts": 20, "batch_size": 8, "buffer_size": 500, "train_freq": 4}
ALGORITHMS = {
    "ppo": ("stable_baselines3.PPO", [*ACTIONS], ON_POLICY),
    "a2c": ("stable_baselines3.A2C", [*ACTIONS], {"n_steps": 8}),
    "dqn": ("stable_baselines3.DQN", ["discrete"], OFF_POLICY | {"target_update_interval": 20}),
    "sac": ("stable_baselines3.SAC", ["box"], OFF_POLICY),
    "td3": ("stable_baselines3.TD3", ["box"], OFF_POLICY),
    "ddpg": ("stable_baselines3.DDPG", ["box"], OFF_POLICY),
    "qrdqn": ("sb3_contrib.QRDQN", ["discrete"], OFF_POLICY),
    "tqc": ("sb3_contrib.TQC", ["box"], OFF_POLICY),
    "trpo": ("sb3_contrib.TRPO", ["discrete", "box"], {"n_steps": 16, "batch_size": 16, "n_critic_updates": 1}),
    "ppo_lstm": ("sb3_contrib.RecurrentPPO", ["discrete", "box"], ON_POLICY),
}
REWARDS = ("float(r)", "np.float32(r)", "np.float64(r)", "int(r * 3)", "np.int64(r * 3)")
INFOS = (
    "{}",
    "{'x': np.float32(x), 'nested': {'flag': np.bool_(x > 0.5)}}",
    "{3: 'three', None: [x], 'huge': 10**400, 'nan': float('nan'), 'array': np.array([[x]])}",
    "{'is_success': x > 0.5, 'text': np.array(['a']), 'object': object, 'complex': 1j}",
)
WRAPPERS = (None, None, "task.Bonus", "gymnasium.wrappers.NormalizeReward")
ENDINGS = (
    "",
    "sys.exit(3)",
    "sys.exit('it ends with a message')",
    "raise RuntimeError('it ends with an error')",
    "atexit.register(lambda: print('at exit', sys.argv[1:], sys.modules['__main__'].model.num_timesteps))",
    "threading.Timer(0.2, print, ['from a thread']).start()",
    "with multiprocessing.get_context('fork').Pool(2) as pool: print(pool.map(abs, [-1, -2]))",
    "sys.stdout.flush(); print('child', os.wait()[1]) if os.fork() else sys.exit(4)",
    "print(signal.getsignal(signal.SIGTERM), sys.path, sys.argv, __package__, sorted(globals())[:8])",
)
STEPS = 128

TASK = """\
import collections, contextlib, os, random, threading
import gymnasium as gym
import numpy as np
from gymnasium import spaces


def ticker():
    count = [0]

    def tick():
        count[0] += 1
        return count[0] * 0.31

    return tick


{module}


class Task(gym.Env):
    total = 0

    def __init__(self, scale=None):
        self.scale = scale or {{0: 1.0}}
        self.observation_space = {observation_space}
        self.action_space = {action_space}
        {init}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:  # as people do for the generators of a worker's process
            np.random.seed(seed)
            random.seed(seed)
        self.t = 0
        return self.observe()[0], {{}}

    def observe(self):
        {before}
        x = float({value}) % 1
        return {observation}, x

    def step(self, action):
        with contextlib.suppress(OSError):  # the next checkpoint removes it, and the test resumes from this one
            os.link("run/checkpoints/64/replay_buffer.pkl", "replay_buffer.pkl")
        self.t += 1
        observation, x = self.observe()
        r = (x - float(np.sum(action)) / 3) * self.scale[0]
        return observation, {reward}, x > 0.93, self.t >= {length}, {info}


class Bonus(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.visits = 0

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        self.visits += 1
        return observation, reward + 1 / self.visits, *rest
"""
CALLBACK = """\
from stable_baselines3.common.callbacks import BaseCallback


class Anneal(BaseCallback):
    def _on_training_start(self):
        self.seen = 0

    def _on_step(self):
        self.seen += 1
        if self.seen % 7 == 0:
            self.model.gamma *= 0.99
        return True
"""
SCRIPT = """\
import atexit, hashlib, multiprocessing, os, signal, sys, threading
import gymnasium, numpy as np, stable_baselines3, torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack, VecNormalize
import {library}
import callbacks, task

if __name__ == "__main__":
    torch.set_num_threads(1)
    gymnasium.register("Task-v0", entry_point="task:Task")
    env = make_vec_env(
        {maker}, {n_envs}, seed={seed}, env_kwargs={env_kwargs!r}, wrapper_class={wrapper}, vec_env_cls={vec_env}
    )
    {vec_wrapper}
    model = {algorithm}({policy!r}, env, seed={seed}, device="cpu", {arguments})
    for total in {totals}:
        model.learn(total, callback={callback}, reset_num_timesteps=False)
    weights = b"".join(each.detach().numpy().tobytes() for each in model.policy.parameters())
    print("weights", hashlib.sha256(weights).hexdigest()[:16])
    {ending}
"""


@dataclass
class Program:
    files: dict
    description: str
    settings: dict | None
    """The same training as a configuration for `reins train`, or None if it is to be run as a script."""
    python_words: list
    reins_settings: list
    can_be_restored: bool
    has_hidden_state: bool


def task_source(keepings, observation="box", action="discrete", reward="float(r)", info="{}", length=11):
    return TASK.format(
        module="\n".join(each.module for each in keepings),
        init="\n        ".join(each.init for each in keepings),
        before="\n        ".join(each.before for each in keepings),
        value=" + ".join(each.value for each in keepings),
        observation_space=OBSERVATIONS[observation][0],
        observation=OBSERVATIONS[observation][1],
        action_space=ACTIONS[action],
        reward=reward,
        info=info,
        length=length,
    )


def program_of(seed):
    rng = random.Random(seed)
    is_script = seed % 2 == 0
    algo = rng.choice([*ALGORITHMS])
    algorithm, actions, hyperparams = ALGORITHMS[algo]
    observation = rng.choice([*OBSERVATIONS])
    if (algo, observation) == ("ppo_lstm", "multi-discrete"):  # plain RecurrentPPO cannot build its LSTM for that
        observation = "discrete"
    names = rng.sample([*KEEPINGS], rng.choice((1, 1, 2)))
    keepings = [KEEPINGS[name] for name in names]
    has_hidden_state = any(each.is_hidden for each in keepings)
    action = rng.choice(actions)
    task = task_source(keepings, observation, action, rng.choice(REWARDS), rng.choice(INFOS), rng.choice((5, 11, 19)))
    n_envs = rng.choice((1, 1, 2))
    is_subproc = rng.random() < 0.06
    wrapper = rng.choice(WRAPPERS)
    vec_wrapper = rng.choice((None, "normalize", "frame_stack")) if observation in ("box", "matrix", "dict") else None
    has_callback = rng.random() < 0.25
    env_kwargs = rng.choice(({}, {"scale": {0: 2.0}}, {"scale": (0.5, 1)}))
    is_registered = is_script and not is_subproc and rng.random() < 0.5
    policy = ("MultiInput" if observation == "dict" else "Mlp") + ("LstmPolicy" if algo == "ppo_lstm" else "Policy")
    network = {"net_arch": [8]} | ({"lstm_hidden_size": 4} if algo == "ppo_lstm" else {})
    hyperparams = hyperparams | {"gamma": 0.875, "policy_kwargs": network}
    arguments = {key: repr(value) for key, value in hyperparams.items()}
    totals = f"[{STEPS}]"
    if is_script:
        arguments |= _unusual_arguments(rng, algo, hyperparams)
        totals = rng.choice((totals, f"[np.int64({STEPS})]", f"[{STEPS - 0.5}]", f"[{STEPS / 4}] * 4", "[96, 32]"))
    script = SCRIPT.format(
        library=algorithm.partition(".")[0],
        maker="lambda **given: gymnasium.make('Task-v0', disable_env_checker=True, **given)"
        if is_registered
        else "task.Task",
        n_envs=n_envs,
        seed=seed,
        env_kwargs=env_kwargs,
        wrapper=wrapper,
        vec_env="SubprocVecEnv" if is_subproc else "DummyVecEnv",
        vec_wrapper={
            "normalize": "env = VecNormalize(env, gamma=0.875)",
            "frame_stack": "env = VecFrameStack(env, 2)",
        }.get(vec_wrapper, ""),
        algorithm=algorithm,
        policy=policy,
        arguments=", ".join(f"{key}={value}" for key, value in arguments.items()),
        totals=totals,
        callback="callbacks.Anneal()" if has_callback else None,
        ending=(ending := rng.choice(ENDINGS) if is_script else ""),
    )
    settings = {
        "env": "task.py:Task",
        "algo": algo,
        "steps": STEPS,
        "seed": seed,
        "threads": 1,
        "device": "cpu",
        "vec_env": "subproc" if is_subproc else "dummy",
        "hyperparams": hyperparams
        | {
            "policy": policy,
            "n_envs": n_envs,
            "env_kwargs": env_kwargs,
            "env_wrapper": wrapper,
            "normalize": vec_wrapper == "normalize",
            "frame_stack": 2 if vec_wrapper == "frame_stack" else None,
            "callback": "callbacks.Anneal" if has_callback else None,
        },
    }
    evaluates = (is_registered or not is_script) and not has_hidden_state and rng.random() < 0.7
    about = [
        algo,
        observation,
        action,
        *names,
        wrapper,
        vec_wrapper,
        is_subproc and "subproc",
        has_callback and "callback",
    ]
    return Program(
        {"task.py": task, "helper.py": HELPER, "callbacks.py": CALLBACK, "train.py": script},
        ", ".join(filter(None, ["script" if is_script else "settings", *about, evaluates and "evaluated", ending])),
        None if is_script else settings,
        [
            *rng.choice((["train.py"], ["./train.py"], ["-m", "train"])),
            *rng.choice(([], ["--out", "a b"], ["--", "-x"])),
        ],
        [f"eval.every={32 * evaluates}", "eval.episodes=2", "checkpoint.every=64", "checkpoint.keep=99"],
        all(each.can_be_restored for each in keepings) and not (is_script and has_callback),
        has_hidden_state or "tensor view" in names,
    )


def _unusual_arguments(rng, algo, hyperparams):
    """Write some of a script's hyperparameters as NumPy scalars, functions and classes."""
    unusual = {
        key: f"np.int64({value})" for key, value in hyperparams.items() if key != "train_freq" and type(value) is int
    }
    unusual["gamma"] = "np.float32(0.875)"
    unusual["learning_rate"] = rng.choice(("np.float64(1e-3)", "lambda remaining: 1e-3 * max(remaining, 0.1)"))
    network = rng.choice(
        ("activation_fn=torch.nn.ELU", "optimizer_kwargs=dict(weight_decay=np.logspace(-5, -3, 3)[0])")
    )
    if algo != "a2c" or "optimizer" not in network:
        unusual["policy_kwargs"] = f"dict({hyperparams['policy_kwargs']!r}, {network})"
    return {key: value for key, value in unusual.items() if rng.random() < 0.4}
