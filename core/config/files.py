"""Configuration files: YAML, as people and their editors really save it."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from ..errors import BadInput
from ..text import decode
from .spec import RunConfig, Settings, flatten
from .zoo import is_zoo_file, zoo_settings

_LARGEST_FILE = 1_000_000
_FLOAT = "tag:yaml.org,2002:float"
_BARE_EXPONENT = re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    pass


# PyYAML alone reads `1e-5` as text.
for _side in (_Loader, _Dumper):
    _side.add_implicit_resolver(_FLOAT, _BARE_EXPONENT, list("-+0123456789"))


def read_document(path: Path) -> dict[Any, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if len(data) > _LARGEST_FILE:
        raise BadInput(f"{path} is too large to be a configuration file")
    try:
        documents = [each for each in yaml.load_all(_tidy(decode(data)), _Loader) if each is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = (
            ". The file mixes tabs and spaces: indent with spaces alone" if b"\n\t" in data and b"\n " in data else ""
        )
        raise BadInput(f"{path}{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError):
        raise BadInput(f"{path} is not a YAML text file") from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise BadInput(f"{path} should hold one set of settings, with lines such as `env: CartPole-v1`")
    return documents[0]


def read_settings(path: Path, env: str | None = None, algo: str | None = None) -> Settings:
    """Reads a configuration file, the one in a run folder, or the entry for `env` in an RL Zoo file."""
    document = read_document(path / "config.yml" if path.is_dir() else path)
    return zoo_settings(document, path, env, algo) if is_zoo_file(document) else flatten(document)


def config_text(config: RunConfig) -> str:
    return yaml.dump(config.to_document(), Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def _tidy(text: str) -> str:
    """YAML forbids tabs and no-break spaces around keys and values, where editors and web pages leave them."""
    lines = []
    for line in text.rstrip("\x1a\x00").splitlines():
        content = line.lstrip()
        indent = line[: len(line) - len(content)].expandtabs(4)
        lines.append(" " * len(indent) + re.sub(r"^([\w.-]+)\s*:\s+", r"\1: ", content.rstrip()))
    return "\n".join(lines)
