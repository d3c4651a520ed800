"""Answer the Episodes tab's requests in a child process, always turning to the newest."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from queue import Empty, SimpleQueue

from ...config.run_config import RunConfig
from ...doctor.error_findings import explain
from ...runs.checkpoints import CheckpointInfo
from ...runs.episode import RecordedEpisode
from ...training.rng import random_state_kept
from .messages import Answer, Checked, Failed, MapRequest, Play, Played, Replay, Wanted
from .policies import Policies
from .replay import Replayer


class _NoLongerWanted(Exception):
    """The episode that is being played is not among the newest requests."""


def serve(
    config: RunConfig, messages: "SimpleQueue[Wanted | MapRequest]", template: CheckpointInfo | None
) -> Iterator[Answer]:
    """Answer requests for ever. `PlaybackClient` runs this as a `ChildTask`."""
    server = EpisodeServer(config, messages, template)
    while True:
        yield from server.answer_next()


def replay_start(
    config: RunConfig, source: RecordedEpisode | Play, template: CheckpointInfo | None, seconds: float, most_steps: int
) -> Iterator[Answer]:
    """Yield an episode, which is played first if need be, and then the frames of its first seconds."""
    episode = Policies(config, template).play(source, lambda: None) if isinstance(source, Play) else source
    yield Played(0, episode)
    steps = slice(max(min(round(seconds * episode.context.steps_per_second), most_steps), 1))
    start = replace(episode, actions=episode.actions[steps], rewards=episode.rewards[steps])
    yield from filter(None, Replayer(config).replay(Replay(0, start, frozenset())))


class EpisodeServer:
    """Play the wanted seeds, and then replay the wanted episodes. A map is made at once, even during a replay."""

    def __init__(
        self, config: RunConfig, messages: "SimpleQueue[Wanted | MapRequest]", template: CheckpointInfo | None
    ) -> None:
        self._config = config
        self._messages = messages
        self._template = template
        self._replayer = Replayer(config)
        self._wanted: dict[int, Play | Replay] = {}
        self._checked: set[int] = set()
        """The wanted replays that have had their first pass."""
        self._map_request: MapRequest | None = None

    @cached_property
    def _policies(self) -> Policies:
        return Policies(self._config, self._template)

    def answer_next(self) -> Iterator[Answer]:
        """Wait for a request, and answer the most urgent."""
        self._read_messages(wait=not (self._wanted or self._map_request))
        yield from self._answer_map()
        if not (request := self._most_urgent()):
            return
        try:
            if isinstance(request, Play):
                episode = self._policies.play(request, lambda: self._require_wanted(request))
                self._wanted.pop(request.key)
                yield Played(request.key, episode)
            else:
                yield from self._replay(request)
        except _NoLongerWanted:
            pass
        except (Exception, SystemExit) as error:
            self._wanted.pop(request.key, None)
            yield Failed(request.key, explain(error, 0).message)

    def _most_urgent(self) -> Play | Replay | None:
        return min(
            self._wanted.values(), key=lambda each: (isinstance(each, Replay), each.key in self._checked), default=None
        )

    def _replay(self, request: Replay) -> Iterator[Answer]:
        """Replay until the episode is done, or another request is more urgent. It then starts again later."""
        drawn = set(request.known)
        for answer in self._replayer.replay(request):
            if isinstance(answer, Checked):
                self._checked.add(request.key)
            elif answer:
                drawn.add(answer.position)
            if answer:
                yield answer
            self._read_messages(wait=False)
            yield from self._answer_map()
            urgent = self._most_urgent()
            is_done = isinstance(answer, Checked) and answer.is_last
            if is_done:
                self._wanted.pop(request.key, None)
            elif not urgent or urgent.key != request.key:
                if request.key in self._wanted:
                    self._wanted[request.key] = Replay(request.key, request.episode, frozenset(drawn))
                return

    def _answer_map(self) -> Iterator[Answer]:
        if request := self._map_request:
            self._map_request = None
            try:
                with random_state_kept():  # a replay may be under way, and making the model seeds the generators
                    answer: Answer = self._policies.value_map(request)
            except (Exception, SystemExit) as error:
                answer = Failed(request.key, explain(error, 0).message)
            yield answer

    def _require_wanted(self, request: Play) -> None:
        self._read_messages(wait=False)
        if not isinstance(self._wanted.get(request.key), Play):  # its replay has the same key
            raise _NoLongerWanted

    def _read_messages(self, *, wait: bool) -> None:
        with suppress(Empty):
            while True:
                message = self._messages.get(wait)
                wait = False
                if isinstance(message, Wanted):
                    self._wanted = {each.key: each for each in message.requests}
                    self._checked &= self._wanted.keys()
                else:
                    self._map_request = message
