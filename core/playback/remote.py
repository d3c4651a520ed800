"""Run the playback loop, or the episode server, on the machine that has the run."""

import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue

from ..analysis.export import save_file
from ..config.run_config import RunConfig
from ..envs.frames import PackedImage
from ..errors import BadInput
from ..protocol.link import PolicyCopy
from ..remote.calls import Result
from ..remote.channels import Channel
from ..remote.machines import machine_named
from ..remote.run_connection import newest_policy
from .client import EPISODE_SERVER, PLAYBACK_LOOP, PlaybackClient, PlaybackEvent
from .episodes.messages import Checked, Replayed, Wanted
from .messages import PlaybackUpdate, RecordVideo


@dataclass(frozen=True)
class Video:
    """This message asks for a video of the kind that `suffix` names, and then brings it, or why there is none."""

    suffix: str = ""
    data: bytes = b""
    problem: str = ""


class RemotePlaybackClient:
    """Stand in for a `PlaybackClient` that runs on another machine."""

    def __init__(self, machine: str, config: RunConfig, function: str = PLAYBACK_LOOP, *arguments: object) -> None:
        self._machine = machine_named(machine)
        self._call = {"config": config, "is_for_episodes": function == EPISODE_SERVER, "arguments": arguments}
        self._messages: SimpleQueue[object] = SimpleQueue()
        self._video_path = Path()

    def send(self, message: object) -> None:
        if isinstance(message, RecordVideo):
            self._video_path = message.path  # the host has no say in where a file goes here
            message = Video(message.path.suffix)
        self._messages.put(message)

    def run(self, on_event: Callable[[PlaybackEvent], object], cancelled: Callable[[], bool]) -> None:
        with self._machine.open(serve_playback, **self._call) as channel:
            threading.Thread(target=self._forward_messages, args=(channel,), name="reins-player", daemon=True).start()
            try:
                with suppress(CancelledError):
                    while not isinstance(event := self._machine.receive(channel, cancelled), Result):
                        on_event(self._saved(event) if isinstance(event, Video) else event)
            finally:
                self._messages.put(None)

    def _forward_messages(self, channel: Channel) -> None:
        while (message := self._messages.get()) is not None:
            channel.send(message, topic="wanted" * isinstance(message, Wanted))

    def _saved(self, video: Video) -> Path | BadInput:
        path = self._video_path
        self._video_path = Path()
        try:
            if video.problem or not path.name:
                raise BadInput(video.problem or "no video was asked for")
            save_file(path, video.data)
        except BadInput as problem:
            return problem
        return path


def serve_playback(channel: Channel, config: RunConfig, is_for_episodes: bool, arguments: tuple[object, ...]) -> None:
    """Run a `PlaybackClient` for another machine, until that closes the channel."""
    client = PlaybackClient(config, EPISODE_SERVER if is_for_episodes else PLAYBACK_LOOP, *arguments)
    wanted: set[int] = set()

    def pass_on_messages(folder: Path) -> None:
        nonlocal wanted
        while (message := channel.receive()) is not None:
            match message:
                case PolicyCopy():
                    message = newest_policy[0]
                case Video():
                    message = RecordVideo(folder / f"episode{message.suffix}")
                case Wanted():
                    wanted = {each.key for each in message.requests}
            client.send(message)

    def pass_on(event: PlaybackEvent) -> None:
        match event:
            case PlaybackUpdate():  # a slow network gets fewer frames, but always an episode's last
                channel.send(event, topic="" if all(each.is_over for each in event.player_states) else "frame")
            case Replayed() | Checked() if event.key not in wanted:
                pass  # a replay is drawn faster than it is sent, and the user has moved on
            case Replayed(frame=PackedImage() as frame):
                channel.wait_until_sent()
                channel.send(
                    replace(event, frame=PackedImage.for_a_network(frame.unpacked()) if channel.with_jpeg else frame)
                )
            case Path():
                channel.send(Video(data=event.read_bytes()))
            case BadInput():
                channel.send(Video(problem=str(event)))
            case _:
                channel.send(event)

    with tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=pass_on_messages, args=(Path(folder),), name="reins-player", daemon=True).start()
        client.run(pass_on, lambda: channel.is_closed)
