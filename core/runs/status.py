"""Define, write and load a run's `status.json`."""

import json
from dataclasses import asdict, dataclass, field, fields
from enum import Enum
from pathlib import Path

from ..errors import BadInput
from ..findings.finding import Code, Finding
from ..util.atomic import with_retries, write_atomically
from ..util.formatting import counted, format_share, format_value

FORMAT = 1
"""The version of the run folder's layout."""
RECENT_EPISODES = 20
"""How many episodes `recent_reward` and `recent_success` are of."""


class State(str, Enum):
    """A state says where a run is in its life cycle."""

    QUEUED = "queued"
    STARTING = "starting"
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    STOPPED = "stopped"
    FAILED = "failed"

    @property
    def is_over(self) -> bool:
        return self in (State.FINISHED, State.STOPPED, State.FAILED)


class Phase(str, Enum):
    """A phase says what a run is doing at the moment."""

    STARTING = "starting"
    WARMING_UP = "warming up"
    COLLECTING = "collecting"
    UPDATING = "updating"
    IMITATING = "learning from you"
    EVALUATING = "evaluating"
    SAVING = "saving"
    PAUSED = "paused"
    TAKEOVER = "takeover"
    SCRIPT = "in your script"
    CLOSING = "closing"
    ENDED = "ended"
    QUEUED = "queued"


class Pace(str, Enum):
    """A pace says how fast the environment is stepped: at full speed, in real time or in slow motion."""

    MAX = "max"
    REAL = "real"
    SLOW = "slow"


@dataclass(frozen=True)
class Status:
    """A status is a snapshot of a run's state and progress, as stored in `status.json`."""

    format: int = FORMAT
    state: State = State.STARTING
    phase: Phase = Phase.STARTING
    steps: int = 0
    total_steps: int = 0
    """The step at which the run will end, or 0 if its budget has no end."""
    pid: int = 0
    """The trainer's process id. In the thread host it equals `supervisor_pid`."""
    supervisor_pid: int = 0
    host: str = ""
    started: float = 0.0
    heartbeat: float = 0.0
    seconds_trained: float = 0.0
    pace: Pace = Pace.MAX
    person_driving: bool = False
    controller_driving: bool = False
    """Whether `teach.controller` is driving, or is waiting for the next episode."""
    countdown: int = 0
    """Seconds, rounded up, until the user's next step."""
    person_steps: int = 0
    agreed_steps: int = 0
    """How many of the user's steps had the action that the agent would have chosen."""
    help: float = 0.0
    """How strongly the agent imitates the user, from 0 to 1."""
    opinion: tuple[float, ...] = ()
    """The policy's output for the last captured frame: probabilities, values or an action."""
    steps_per_second: float | None = None
    recent_reward: float | None = None
    recent_success: float | None = None
    """The share of the agent's last episodes that have succeeded, if `info` tells."""
    best_eval: float | None = None
    best_success: float | None = None
    """The success rate in the evaluation that `best_eval` is from."""
    episode_length: int = 0
    """The steps so far in the first environment's current episode."""
    episode_return: float | None = None
    """The return so far of that episode."""
    action_spread: tuple[tuple[float, ...], ...] = ()
    """For each of the action's first components, the share of recent steps in each bin."""
    place: str = ""
    """The line that a script is at, outside `learn()`."""
    is_guest: bool = False
    """Whether the trainer runs in a process that Reins did not start, through `ReinsCallback`."""
    device: str = ""
    """The device that torch actually trains on."""
    threads: int = 0
    """The number of CPU threads that torch actually uses."""
    job: str = ""
    """The id of the run's Slurm job, if it has one."""
    cluster: str = ""
    """The Slurm cluster that has the job, if it is not the default one."""
    folder: str = ""
    """The path by which the supervisor knows the run folder."""
    eval_episodes: tuple[int, ...] = ()
    """During an evaluation, the number of its episodes that have ended, and the number of all."""
    eval_steps: int = 0
    """The steps so far of the evaluation under way."""
    stale: str = ""
    """Why this status of a live run may be out of date. Only readers set it."""
    usage: dict[str, float] = field(default_factory=dict)
    """The newest value of each `system/` metric."""
    findings: tuple[Finding, ...] = ()

    @property
    def has_own_process(self) -> bool:
        """Return whether the trainer runs in another process than its supervisor."""
        return self.pid != self.supervisor_pid

    @property
    def stall(self) -> Finding | None:
        """Return the finding that reports a stall, if the run is stalled at the moment."""
        active = (each for each in self.findings if each.code == Code.STALLED and not each.cleared)
        return None if self.state.is_over else next(active, None)

    @property
    def seconds_left(self) -> float | None:
        """Estimate the time until the last step. What comes after that, such as an evaluation, is not known."""
        if (
            self.state is not State.RUNNING
            or self.phase in (Phase.TAKEOVER, Phase.CLOSING, Phase.SCRIPT)
            or self.stale
            or self.steps >= self.total_steps
            or not self.steps_per_second
        ):
            return None
        return (self.total_steps - self.steps) / self.steps_per_second

    @property
    def share_done(self) -> float | None:
        """Return the share of the budget that is spent, or None if the budget has no end."""
        return min(self.steps / self.total_steps, 1) if self.total_steps else None

    @property
    def best_result(self) -> str:
        """Return the best evaluation's reward and any success rate, in words."""
        success = "" if self.best_success is None else f", {format_share(self.best_success)} success"
        return format_value(self.best_eval) + success

    @property
    def evaluation_progress(self) -> str:
        """Return how far the evaluation under way has come, in words, or nothing if there is none."""
        if not self.eval_episodes or self.state.is_over:
            return ""
        ended, episodes = self.eval_episodes
        return f"{ended} of {counted(episodes, 'episode')}, {counted(self.eval_steps, 'step')}"


def force_stop_warning(status: Status) -> str:
    """Return the warning to show before a force stop of a process that Reins did not start."""
    return (
        f"Reins did not start process {status.pid}. A force stop ends all of that program, "
        "such as a notebook's kernel or a simulator's controller, with whatever it has not saved."
    )


def write_status(path: Path, status: Status) -> None:
    write_atomically(path, json.dumps(asdict(status), indent=1).encode())


def load_status(path: Path) -> Status:
    """Load a status as it was written. `liveness.read_status` also notices that a run's process has gone."""
    try:
        stored = json.loads(with_retries(path.read_bytes))
        if stored["format"] > FORMAT:
            raise BadInput(f"{path.parent} was written by a newer version of Reins. Update Reins to open it")
        values = {field.name: stored[field.name] for field in fields(Status) if field.name in stored}
        values |= {"state": State(stored["state"]), "phase": Phase(stored["phase"]), "pace": Pace(stored["pace"])}
        values["findings"] = tuple(Finding(**each) for each in stored["findings"])
        values["action_spread"] = tuple(map(tuple, stored.get("action_spread", ())))
        values |= {name: tuple(stored.get(name, ())) for name in ("opinion", "eval_episodes")}
        return Status(**values)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise BadInput(f"{path} is damaged") from None
