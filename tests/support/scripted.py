"""Runs real training on the test's own thread, under the orders of a script.

A script is a generator. The engine advances it each time it looks for a command: it yields a command,
or None to let the engine go on. That reaches every safe point exactly, with no races and no sleeping.
"""

from functools import partial
from pathlib import Path
from queue import Empty
from unittest.mock import patch

from sb3_reins.core.config.run_config import flatten, parse_config
from sb3_reins.core.hosts.thread import host_in_thread
from sb3_reins.core.launch.env_check import check_environment
from sb3_reins.core.launch.prepare_job import prepare_branch, prepare_resume, prepare_run
from sb3_reins.core.launch.resolve_paths import resolve_paths
from sb3_reins.core.protocol.commands import Stop
from sb3_reins.core.protocol.link import Link
from sb3_reins.core.runs.checkpoints import list_checkpoints
from sb3_reins.core.runs.metrics import read_metrics
from sb3_reins.core.training import train

TESTS = Path(__file__).parent.parent
CASES = TESTS / "cases"
TROUBLED = CASES / "troubled.py"
QUIET = {"eval.every": 0, "checkpoint.every": 0, "watch.probe": False}


class ScriptedCommands:
    def __init__(self, script):
        self.script = script
        self.next = None
        self.others = []

    def put(self, command):
        self.others.append(command)

    def empty(self):
        self.next = self.next or (self.others.pop(0) if self.others else next(self.script, None))
        return self.next is None

    def get(self, timeout=None):
        if self.empty():
            raise Empty
        command = self.next
        self.next = None
        return command


class ScriptedRun:
    def __init__(self, prepared, script, expect):
        self.config = prepared.config
        self.folder = prepared.folder
        self.link = Link()
        self.progress = self.link.progress
        self.updates = []
        self.model = None
        self.script_ended = script is None
        self.link.commands = ScriptedCommands(self._follow(script) if script else iter(()))
        build_model = train.build_model

        def keep_model(*arguments):
            self.model = build_model(*arguments)
            return self.model

        with patch.object(train, "build_model", keep_model):
            self.status = host_in_thread(prepared, self.link, self.updates.append, partial(setattr, self, "supervisor"))
        self.metrics = read_metrics(self.folder.metrics)
        assert self.status.state in ([expect] if expect else ["finished", "stopped"]), "\n".join(
            each.detail or each.message for each in self.status.findings
        )
        assert self.script_ended, "the run ended before its script did"

    def _follow(self, script):
        yield from script(self)
        self.script_ended = True

    def until(self, condition):
        while not condition():
            yield None

    def until_step(self, step):
        yield from self.until(lambda: self.progress.steps >= step)

    def until_phase(self, phase):
        yield from self.until(lambda: self.progress.phase is phase)

    def steps_of(self, metric):
        return self.metrics[metric]["step"].tolist()

    @property
    def checkpoints(self):
        return list_checkpoints(self.folder)

    @property
    def findings(self):
        """Return the findings by code, without the one that depends on the machine's speed."""
        return {finding.code: finding for finding in self.status.findings if finding.code != "slow-part"}

    @property
    def weights(self):
        return self.model.policy.state_dict()

    @property
    def frames(self):
        return [update.frame for update in self.updates if update.frame]


def _dotted(settings):
    """Train under a script. Settings are keywords, with `__` for the dot."""
    return flatten({key.replace("__", "."): value for key, value in settings.items()})


def run(script=None, /, *, expect="finished", **settings):
    return ScriptedRun(prepare_run(QUIET | _dotted(settings)), script, expect)


def resume(earlier, script=None, /, *, checkpoint=None, expect="finished", **settings):
    return ScriptedRun(prepare_resume(earlier.folder, checkpoint, _dotted(settings)), script, expect)


def branch(parent, script=None, /, *, checkpoint=None, expect="finished", **settings):
    return ScriptedRun(prepare_branch(parent.folder, checkpoint, _dotted(settings)), script, expect)


def stop_at(step):
    def script(training):
        yield from training.until_step(step)
        yield Stop()

    return script


def describe_env(name, env_kwargs=None, **settings):
    config = parse_config(_dotted({"env": name, "env_kwargs": env_kwargs, **settings}))
    return check_environment(resolve_paths(config), playing=False).description
