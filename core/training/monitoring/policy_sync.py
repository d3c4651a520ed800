"""Copy the newest policy from the trainer to a playback process."""

import pickle
import time
from typing import Any

from ...doctor.error_boundary import Part
from ...protocol.link import Link, PolicyCopy
from ..pending_commands import Requests
from ..shared_state import TrainingState

_SHORTEST_INTERVAL = 0.5
_BYTES_A_SECOND = 4_000_000


class PolicySender:
    """Send the policy's weights and observation statistics while a viewer wants them, at a limited rate."""

    def __init__(self, state: TrainingState, link: Link, requests: Requests) -> None:
        self._state = state
        self._requests = requests
        self._link = link
        self._next_time = 0.0
        self._is_outdated = True

    def policy_changed(self) -> None:
        self._is_outdated = True

    def send(self, *, now: bool = False) -> None:
        """Send a copy if a viewer wants one and the policy has changed. `now` ignores the rate limit."""
        if self._requests.wants_policy and self._is_outdated and (now or time.monotonic() >= self._next_time):
            self._link.boundary.call(Part.POLICY_COPIES, self._send_copy)

    def _send_copy(self) -> None:
        model = self._state.model
        weights = {key: value.cpu().numpy() for key, value in model.policy.state_dict().items()}
        statistics = vars(model.get_vec_normalize_env() or self).get("obs_rms")
        data = pickle.dumps((weights, statistics))
        self._link.emit(PolicyCopy(self._state.steps, data))
        self._next_time = time.monotonic() + max(_SHORTEST_INTERVAL, len(data) / _BYTES_A_SECOND)
        self._is_outdated = False


def load_policy_copy(model: Any, copy: PolicyCopy) -> None:
    """Load the weights and observation statistics from a `PolicySender` into `model`."""
    weights, statistics = pickle.loads(copy.data)
    own = model.policy.state_dict()
    model.policy.load_state_dict({key: own[key].new_tensor(value) for key, value in weights.items()})
    if statistics and (normalizer := model.get_vec_normalize_env()):
        normalizer.obs_rms = statistics
