"""The rows of speed.py. Each takes an empty folder and the round's number, and yields names and figures."""

import hashlib
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from desktop import held_key, reins_on_a_desktop, status_of, virtual_display
from interleaved_timing import Contestant, race
from terminal import REINS

from sb3_reins.core.runs.status import load_status

HERE = Path(__file__).parent
SCRIPT = HERE.parent / "cases" / "plain_script.py"
HOSTS = ["thread host", "process host"]
OFF_POLICY = {"DQN": ("CartPole-v1", 50_000), "SAC": ("Pendulum-v1", 4000)}


def in_turns(turn, contestants):
    """Run each contestant, in reverse order in every other round, so that a machine that slows favours none."""
    return {name: contestants[name]() for name in list(contestants)[:: -1 if turn % 2 else 1]}


def digest_of(run):
    from stable_baselines3.common.save_util import load_from_zip_file

    weights = load_from_zip_file(run / "final" / "model.zip", load_data=False)[1]["policy"].values()
    return hashlib.sha256(b"".join(each.numpy().tobytes() for each in weights)).hexdigest()


def has_ended(run):
    return (run / "status.json").exists() and status_of(run)["state"] in ("finished", "failed")


def against_a_script(folder, turn, title, script, steps, work, ways, *, whole=False):
    """Time Reins and a plain script from the launch until the model is saved. Each window has its own display."""

    def on_threads(count):
        return os.environ | {"OMP_NUM_THREADS": str(count)}

    def reins(way, displays):
        run = folder / f"{title} {way}"
        if way == "`reins run`":
            return Contestant([*REINS, "run", script, run, steps], on_threads(1)), None
        command = [*REINS, "train", "--out", run, "--steps", steps, "--set", "device=cpu", *work]
        if way == "`reins train`":
            return Contestant(command, os.environ), run
        window = ["--window", "--host", way.split()[0]]
        display = displays.enter_context(virtual_display())
        return Contestant(
            command + window, os.environ | display | {"REINS_HOME": f"{run} home"}, partial(has_ended, run)
        ), run

    plain = {n: Contestant([sys.executable, script, folder / f"plain{n}", steps], on_threads(n)) for n in (1, 2)}
    with ExitStack() as displays:
        ours = {way: reins(way, displays) for way in ways}
        race([*plain.values(), *(each for each, _ in ours.values())][:: -1 if turn % 2 else 1], whole=whole)
    for count, each in plain.items():
        yield f"{title}: the script on {count} of torch's threads, s", each.seconds
    for way, (each, run) in ours.items():
        assert (digest_of(run) if run else each.output.strip()) == plain[1].output.strip(), f"{way} has other weights"
        yield f"{title}: {way}, times as fast", min(script.seconds for script in plain.values()) / each.seconds
        yield f"{title}: {way}, against the script on one thread", plain[1].seconds / each.seconds


def training(folder, turn, *, whole=False):
    work = ["--env", "CartPole-v1", "--set", "n_envs=4"]
    ways = ["`reins run`", "`reins train`", *HOSTS]
    yield from against_a_script(folder, turn, "PPO", SCRIPT, 100_000, work, ways, whole=whole)


def off_policy(folder, turn, *, whole=False):
    for algo, (env, steps) in OFF_POLICY.items():
        text = SCRIPT.read_text().replace("PPO", algo).replace("CartPole-v1", env).replace(", 4, seed", ", 1, seed")
        (script := folder / "script.py").write_text(text.replace("10_000 // 4", "10_000"))
        work = ["--env", env, "--algo", algo]
        yield from against_a_script(folder, turn, algo, script, steps, work, ["`reins train`", HOSTS[0]], whole=whole)


def probe(name, *arguments):
    """Run a function of speed_probes.py in a fresh process."""
    command = [sys.executable, HERE / "speed_probes.py", name, *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()[-1])


def delays(_folder, _turn):
    for host in ("thread", "process"):
        yield from ((f"{host} host: {what}", value) for what, value in probe("delays", host).items())


KEYED = """
import time
from gymnasium.envs.classic_control import CartPoleEnv

class Keyed(CartPoleEnv):
    last = 0
    def step(self, action):
        if action > self.last:
            with open(__file__ + ".times", "a") as file:
                print(time.time(), file=file)
        self.last = action
        return super().step(action) if self.state[2] ** 2 < 0.01 else (self.reset()[0], 1.0, False, False, {})
"""


def keys(folder, turn):
    (folder / "keyed.py").write_text(KEYED)
    times = folder / "keyed.py.times"
    rng = np.random.default_rng(turn)
    for host in ("thread", "process"):
        status = folder / host / "status.json"
        presses = []
        work = "--env", folder / "keyed.py", "--steps", "1e7", "--set", "watch.probe=false", "--set", "eval.every=0"
        with reins_on_a_desktop("train", *work, "--window", "--host", host, "--out", folder / host) as desktop:
            desktop.wait_for(lambda: status.exists() and load_status(status).steps)  # noqa: B023
            desktop.do("key", "t")
            if host == "thread":  # the first takeover shows the keys
                desktop.focus("Keys")
                desktop.do("key", "Return")
                desktop.focus("Reins")
            desktop.wait_for(lambda: load_status(status).person_steps)  # noqa: B023
            times.write_text("")
            with held_key(desktop.environment["DISPLAY"], "Right") as hold:
                for _ in range(150):
                    presses.append(time.time())
                    hold(rng.uniform(0.05, 0.07))
                    time.sleep(rng.uniform(0.08, 0.1))
            waits = (np.loadtxt(times) - presses) * 1000
            subprocess.run([*REINS, "ctl", folder / host, "stop"], check=True)
        yield f"{host} host: key to step at 50 frames a second, p99, ms", np.percentile(waits, 99)


def plots(_folder, turn):
    results = in_turns(
        turn, {name: partial(probe, name) for name in ("peak_downsampling", "long_curve", "many_curves")}
    )
    for figures in results.values():
        yield from figures.items()
    ours, theirs = (next(iter(results[name].values())) for name in ("long_curve", "peak_downsampling"))
    yield "10 million points: times as fast as pyqtgraph", ours / theirs


def events(folder, turn):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    from sb3_reins.core.runs.logs.reader import LogReader

    def theirs():
        reader = EventAccumulator(str(folder), {"scalars": 0}).Reload()
        return sum(len(reader.Scalars(tag)) for tag in reader.Tags()["scalars"])

    def ours():
        return sum(map(len, LogReader().read([folder / "events.out.tfevents.1"])[0].metrics.values()))

    def seconds(read):
        start = time.perf_counter()
        assert read() == 1_000_000
        return time.perf_counter() - start

    probe("write_events", folder / "events.out.tfevents.1", 1_000_000)
    results = in_turns(turn, {"theirs": partial(seconds, theirs), "ours": partial(seconds, ours)})
    yield "1 million scalars: EventAccumulator, s", results["theirs"]
    yield "1 million scalars: times as fast", results["theirs"] / results["ours"]


def launch(_folder, turn):
    def seconds(name):
        start = time.time()
        return subprocess.check_output([sys.executable, "-P", HERE / "speed_launch.py", name]).split(), start

    for each in range(5):
        results = in_turns(turn + each, {name: partial(seconds, name) for name in ("bare", "reins")})
        bare, ours = (float(results[name][0][0]) - results[name][1] for name in ("bare", "reins"))
        yield "launch: an empty plot, s", bare
        yield "launch: times as long", ours / bare
        yield "the window before training, MB", float(results["reins"][0][1])


def reading(folder, _turn):
    yield from probe("reading", folder).items()


def click(_folder, turn):
    results = in_turns(turn, {way: partial(probe, "click", way) for way in ("cold", "preloaded")})
    for way, figures in results.items():
        yield from ((f"{way}: {what}", value) for what, value in figures.items())
    cold, preloaded = (results[way]["click to first step, s"] for way in ("cold", "preloaded"))
    yield "click to first step: share of the time without preloading", preloaded / cold


def checkpoints(folder, turn):
    results = in_turns(turn, {kept: partial(probe, "checkpoints", folder / str(kept), kept) for kept in (0, 2000)})
    for what in results[0]:
        yield f"{what}, with none kept, ms", results[0][what]
        yield f"{what}, with 2,000 kept, ms", results[2000][what]
        yield f"{what}: times as long with 2,000 kept", results[2000][what] / results[0][what]


def faster(folder, _turn):
    """Train on an environment that waits 5 ms a step, with the defaults and with what `--speed` offers."""
    env = f"{HERE.parent / 'cases' / 'slow.py'}:Waiting"

    def timed(*arguments):
        start = time.perf_counter()
        output = subprocess.run([*REINS, *map(str, arguments)], capture_output=True, check=True).stdout
        return time.perf_counter() - start, output

    seconds, output = timed("check", env, "--speed", "--json")
    yield "5 ms a step: the trials, s", seconds
    offer = [f"--set={key}={value}" for key, value in json.loads(output)["offer"]["settings"].items()]
    for title, options in (("with evaluations", []), ("without evaluations", ["--set=eval.every=0"])):
        work = "train", "--env", env, "--steps", 20_480, *options
        usual, offered = (timed(*work, *each, "--out", folder / f"{title} {len(each)}")[0] for each in ([], offer))
        yield f"5 ms a step, {title}: the defaults, s", usual
        yield f"5 ms a step, {title}: the offer, times as fast", usual / offered


def memory(_folder, minutes):
    yield from probe("memory", minutes).items()


def growth(folder, _turn):
    small, large = (probe("growth", folder / str(scale), scale) for scale in (1, 10))
    for what in small:
        yield f"{what}, ms", small[what]
        yield f"{what}: times as long at ten times", large[what] / small[what]


_ROWS = training, off_policy, faster, click, delays, keys, plots, events, launch, checkpoints, reading, growth, memory
ROWS = {each.__name__: each for each in _ROWS}
