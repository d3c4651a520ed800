"""Parse and validate SB3's `policy_kwargs`. Classes stay as names here, and the trainer imports them."""

from collections.abc import Collection
from typing import Any

from .code_references import reference
from .parsers import Parser, choice, count, flag, mapping, number, or_none

_ACTIVATIONS = ("ReLU", "Tanh", "GELU", "ELU", "LeakyReLU", "SiLU", "Mish", "Sigmoid")
_OPTIMIZERS = ("Adam", "AdamW", "RMSprop", "SGD")
CLASSES = {
    "activation_fn": dict.fromkeys(_ACTIVATIONS, "torch.nn"),
    "optimizer_class": {
        **dict.fromkeys(_OPTIMIZERS, "torch.optim"),
        "RMSpropTFLike": "stable_baselines3.common.sb2_compat.rmsprop_tf_like",
    },
}
"""For each key that takes a class: the classes known by their bare names, and their modules."""


def _class_name(key: str) -> Parser:
    return lambda value: reference(value) if ":" in str(value) else choice(*CLASSES[key])(str(value).rpartition(".")[2])


def _layers(value: Any) -> list[int]:
    if not isinstance(value, list | tuple):
        raise ValueError(f"expected layer sizes such as [64, 64], not {value!r}")
    return [count()(size) for size in value]


def _architecture(networks: Collection[str]) -> Parser:
    def parse(value: Any) -> Any:
        if not (networks and isinstance(value, dict)):
            return _layers(value)
        if set(value) != set(networks):
            raise ValueError(f"expected layer sizes for exactly {' and '.join(networks)}")
        return {network: _layers(layers) for network, layers in value.items()}

    return parse


_COMMON_PARSERS: dict[str, Parser] = {
    "activation_fn": _class_name("activation_fn"),
    "optimizer_class": _class_name("optimizer_class"),
    "optimizer_kwargs": mapping(),
    "features_extractor_class": reference,
    "features_extractor_kwargs": mapping(),
    "normalize_images": flag,
}
_EXTRA_PARSERS: dict[str, Parser] = {
    "share_features_extractor": flag,
    "ortho_init": flag,
    "log_std_init": number(),
    "full_std": flag,
    "use_expln": flag,
    "squash_output": flag,
    "clip_mean": number(0),
    "n_critics": count(),
    "n_quantiles": count(),
    "lstm_hidden_size": count(),
    "n_lstm_layers": count(),
    "shared_lstm": flag,
    "enable_critic_lstm": flag,
    "batch_norm": flag,
    "batch_norm_momentum": number(0, 1),
    "batch_norm_eps": number(positive=True),
    "renorm_warmup_steps": count(0),
}


class PolicyKwargs:
    """Parse the `policy_kwargs` of one algorithm.

    `networks` names the networks that `net_arch` may size separately, such as `pi` and `vf`. `extra_keys` are the keys
    that its policy takes besides the common ones.
    """

    def __init__(self, networks: Collection[str], *extra_keys: str) -> None:
        self._parsers = {
            "net_arch": _architecture(networks),
            **_COMMON_PARSERS,
            **{key: _EXTRA_PARSERS[key] for key in extra_keys},
        }

    def __call__(self, value: Any) -> dict[str, Any] | None:
        """Parse the known keys, and pass the others through, since a user's own policy may take them."""
        given = or_none(mapping())(value)
        return given and {key: self._parse(key, item) for key, item in given.items()}

    def check_keys(self, value: dict[str, Any] | None) -> None:
        """Raise `ValueError` for a key that is not known for the algorithm's built-in policies."""
        mapping(self._parsers)(value or {})

    def _parse(self, key: str, item: Any) -> Any:
        try:
            return self._parsers[key](item) if key in self._parsers else item
        except ValueError as problem:
            raise ValueError(f"{key}: {problem}") from None
