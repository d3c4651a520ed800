"""Read, play and replay one run's episodes for the Episodes tab, off the GUI thread."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Signal

from ...core.config.changeable_settings import why_no_evaluation
from ...core.config.run_config import RunConfig
from ...core.envs.reward_terms import Terms
from ...core.launch.moved_project import relocated
from ...core.playback.client import EPISODE_SERVER
from ...core.playback.episodes import messages
from ...core.playback.episodes.messages import Answer, KeptPolicy, MapRequest
from ...core.remote.machines import NotOnALoginNode, on_machine
from ...core.runs.checkpoints import newest_checkpoint
from ...core.runs.episode import EpisodeInfo, RecordedEpisode
from ...core.runs.recordings import Recording
from ..workers.playback_worker import PlaybackWorker
from .loaded_episode import LoadedEpisode
from .run_model import RunModel
from .workspace import Workspace

_MOST_CACHED = 40
_MOST_CACHED_BYTES = 300_000_000


class EpisodeLoader(QObject):
    """Keep the episodes that were shown last, and have the episode server work on those that are shown now.

    The server's process starts with the first request.
    """

    changed = Signal()
    """A shown episode has arrived, or its replay has been checked, or either has failed."""
    frame_added = Signal()
    map_answered = Signal(object)
    """Carries a `ValueMap`, or a `Failed`."""

    def __init__(self, workspace: Workspace, run: RunModel, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self.run = run
        self.config: RunConfig | None = None
        """The run's settings, with the paths that its project has now. It is known once the server has started."""
        self._worker: PlaybackWorker | None = None
        self._cache: dict[object, LoadedEpisode] = {}
        self._shown: list[LoadedEpisode] = []
        self._terms: Terms = {}
        self._map_under_way: MapRequest | None = None
        self._next_map: MapRequest | None = None
        self.failure = ""
        """Why the server has ended, which keeps it from being started again."""
        self._refusal = ""
        """The same, if the user has kept it from starting. They are not asked again with every episode."""

    @property
    def why_no_server(self) -> str:
        """Return why no environment can be made for replays, or "" if one can."""
        if self.run.config.simulator.single_instance:
            return "A simulator with a single instance is never replayed."
        problem = why_no_evaluation(self.run.config)
        return f"{problem}." if problem else self._refusal or self.failure

    def recorded(self, recording: Recording, info: EpisodeInfo, policy: KeptPolicy | None) -> LoadedEpisode:
        """Return an episode of a recording, and start to read it if it is new."""
        if (key := (recording.path, recording.written, info.id)) not in self._cache:
            loaded = self._cache[key] = LoadedEpisode(info.step, info.seed, policy, is_recorded=True)
            read = partial(on_machine(self.run.folder.machine, Recording.read), recording, info)
            self._workspace.background.do(read, partial(self._arrived, loaded), partial(self._fail, loaded))
        return self._cache[key]

    def played(self, step: int, policy: KeptPolicy | None, seed: int | None) -> LoadedEpisode:
        """Return the episode of a policy on a seed. It is played once it is shown."""
        loaded = LoadedEpisode(step, seed, policy, is_recorded=False, problem=self.why_no_server)
        if seed is None:
            loaded.problem = "That episode has no known seed. Choose one."
        elif not policy:
            loaded.problem = "This step's policy was too large to keep, and it has no checkpoint."
        if loaded.problem or not policy:
            return loaded
        identity = policy.written if isinstance(policy, Recording) else policy.weights
        return self._cache.setdefault((step, identity, seed), loaded)

    def show(self, episodes: Sequence[LoadedEpisode]) -> None:
        """Work on these episodes, and on no others."""
        self._shown = list(episodes)
        hidden = [key for key, each in self._cache.items() if each not in episodes]
        for key in hidden:
            is_full = len(self._cache) > _MOST_CACHED or sum(map(_size_of, self._cache.values())) > _MOST_CACHED_BYTES
            if is_full or self._cache[key].problem:  # what has failed is tried again when it is next chosen
                del self._cache[key]
        self._send_requests()

    def request_map(self, request: MapRequest) -> None:
        """Ask for a map. While one is being made, only the newest further request waits."""
        self._next_map = request
        self._send_map_request()

    def stop_server(self) -> None:
        """End the server's process. The next request starts it again, with the environment's present code."""
        self._workspace.background.forget(self)
        if self._worker:
            self._worker.dismiss()
        self._worker = self._map_under_way = self._next_map = None
        self._shown = []
        self.failure = ""

    def _send_requests(self) -> None:
        requests: list[messages.Play | messages.Replay] = []
        for each in filter(lambda each: each.is_waiting, self._shown):
            if not each.episode and each.is_recorded:
                continue
            if each.seed is None or self.why_no_server:
                each.problem = self.why_no_server or "It has no seed to replay from. Click Seed for one that has."
            elif each.episode:
                requests.append(messages.Replay(each.key, each.episode, frozenset(each.frames)))
            elif each.policy:
                requests.append(messages.Play(each.key, each.policy, each.seed, self._terms))
        if self._worker:
            self._worker.send(messages.Wanted(tuple(requests)))
        elif requests:
            self._start_server()

    def _send_map_request(self) -> None:
        if self._next_map and self.why_no_server:
            self.map_answered.emit(messages.Failed(self._next_map.key, self.why_no_server))
            self._next_map = None
        elif self._next_map and not self._worker:
            self._start_server()
        elif self._next_map and self._worker and not self._map_under_way:
            self._map_under_way = self._next_map
            self._next_map = None
            self._worker.send(self._map_under_way)

    def _start_server(self) -> None:
        background = self._workspace.background
        config = self.run.config
        folder = self.run.folder
        template = newest_checkpoint(self.run.checkpoints) if self.run.checkpoints else None

        def start(found: RunConfig) -> None:
            self.config = found
            worker = self._worker = PlaybackWorker(folder.machine, found, self._workspace, EPISODE_SERVER, template)
            worker.answered.connect(self._take_answer)
            worker.failed.connect(self._server_failed)
            worker.start()
            self._send_requests()
            self._send_map_request()

        if not background.is_busy(self):
            find = partial(on_machine(folder.machine, relocated), config, folder, template)
            background.run(self, find, start, self._server_failed)

    def _take_answer(self, answer: Answer) -> None:
        if self._map_under_way and answer.key == self._map_under_way.key:
            self._map_under_way = None
            self._send_map_request()
            self.map_answered.emit(answer)
            return
        loaded = next((each for each in (*self._shown, *self._cache.values()) if each.key == answer.key), None)
        match loaded and answer:
            case messages.Played(_, episode) if loaded and not loaded.episode:
                self._arrived(loaded, episode)
            case messages.Replayed() as replayed if loaded:
                loaded.add_frame(replayed)
                self.frame_added.emit()
            case messages.Checked() as checked if loaded:
                loaded.checked = replace(checked, why_no_picture="") if loaded.frames else checked
                self.changed.emit()
            case messages.Failed(_, problem) if loaded:
                self._fail(loaded, problem)

    def _arrived(self, loaded: LoadedEpisode, episode: RecordedEpisode) -> None:
        loaded.episode = episode
        self._terms = episode.context.terms if loaded.is_recorded and episode.context.terms else self._terms
        if loaded in self._shown:
            self._send_requests()
            self.changed.emit()

    def _fail(self, loaded: LoadedEpisode, problem: object) -> None:
        verb = "replayed" if loaded.episode else "read" if loaded.is_recorded else "played"
        loaded.problem = f"It cannot be {verb}: {str(problem).rstrip('.')}."
        if loaded in self._shown:
            self.changed.emit()

    def _server_failed(self, error: BaseException) -> None:
        shown = self._shown
        waiting_map = self._next_map or self._map_under_way
        self.stop_server()
        self.failure = f"The environment cannot be used: {str(error).rstrip('.')}."
        self._refusal = self.failure * isinstance(error, NotOnALoginNode)
        self._next_map = waiting_map
        self._send_map_request()
        self.show(shown)
        self.changed.emit()


def _size_of(loaded: LoadedEpisode) -> int:
    return loaded.size + (sum(each.nbytes for each in loaded.episode.observations.values()) if loaded.episode else 0)
