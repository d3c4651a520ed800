"""Read and write YAML configuration files, tolerating the encodings and whitespace that editors leave."""

import re
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from ..errors import BadInput
from ..util import size_limits
from ..util.encoding import decode
from .run_config import RunConfig, Settings, flatten
from .zoo import is_zoo_file, zoo_settings

_ORDERED_DICT = "tag:yaml.org,2002:python/object/apply:collections.OrderedDict"
_TUPLE = "tag:yaml.org,2002:python/tuple"
_TEXT = "tag:yaml.org,2002:str"
_FLOAT = "tag:yaml.org,2002:float"
_BARE_EXPONENT = re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$")
_NO_BREAK_SPACE_BY_A_KEY = re.compile(
    r"^[ \t]*([\w.-]+[ \t]*:?[ \t]*)?[^\S \t\r\n]|[^\S \t\r\n][ \t\r]*$", re.MULTILINE
)
_STARTS_BLOCK_TEXT = re.compile(r"[:-]\s+[|>][-+\d]*\s*(#.*)?$")
_TOO_DEEP = f"the settings are nested more than {size_limits.CONFIG_DEPTH} deep, which is the limit"
_TOO_MANY = f"with aliases written out, it has more than {size_limits.CONFIG_VALUES:,} values, which is the limit"


class _Loader(yaml.SafeLoader):
    """Load YAML safely, and reject duplicate keys, recursive aliases and documents above the size limits."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = 0
        self._sizes: dict[int, tuple[int, int]] = {}
        """The number of values and the depth of each composed node, by its id, with aliases expanded."""

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self._depth += 1
        self._require(self._depth <= size_limits.CONFIG_DEPTH, _TOO_DEEP)
        is_alias = self.check_event(yaml.AliasEvent)
        node = super().compose_node(parent, index)
        self._require(not is_alias or id(node) in self._sizes, "an alias refers to itself")
        if not is_alias:
            pairs = node.value if isinstance(node, yaml.MappingNode) else [node.value]
            inner = [self._sizes[id(each)] for pair in pairs if not isinstance(pair, str) for each in pair]
            self._sizes[id(node)] = 1 + sum(each[0] for each in inner), 1 + max((e[1] for e in inner), default=0)
        values, levels = self._sizes[id(node)]
        self._require(levels <= size_limits.CONFIG_DEPTH, _TOO_DEEP)
        self._require(values <= size_limits.CONFIG_VALUES, _TOO_MANY)
        self._depth -= 1
        return node

    def _require(self, condition: bool, problem: str) -> None:
        if not condition:
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """Dump YAML with a subclass, so that the resolver added below leaves PyYAML's own `SafeDumper` unchanged."""


def _ordered_dict(loader: _Loader, node: yaml.SequenceNode) -> dict[Any, Any]:
    return dict(*loader.construct_sequence(node, deep=True))


def _python_value(loader: _Loader, kind: str, node: yaml.Node) -> Any:
    """Read a `!!python/` tag that RL Zoo has dumped, without importing anything.

    A tuple is kept, and a class or a function becomes its name. Any other object is an error.
    """
    if kind == "tuple" and isinstance(node, yaml.SequenceNode):
        return tuple(loader.construct_sequence(node, deep=True))
    if kind.startswith("name:"):
        return kind.removeprefix("name:")
    raise yaml.MarkedYAMLError(problem=f"the Python object {kind} is not read", problem_mark=node.start_mark)


_Dumper.add_representer(tuple, lambda dumper, items: dumper.represent_sequence(_TUPLE, items))
# PyYAML would write these characters as they are, and read them back as line ends or, after `_parse`, as spaces.
_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar(_TEXT, text, None if text.isprintable() else '"')
)
_Loader.add_constructor(_ORDERED_DICT, _ordered_dict)
_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _python_value)

# By default, PyYAML reads 4:00:00 as the base-60 number 14,400.
_Loader.yaml_implicit_resolvers = {
    first: [(_TEXT, re.compile(r"^\d+(:\d\d)+$")), *each] for first, each in _Loader.yaml_implicit_resolvers.items()
}
# It also reads `1e-5` as text.
for _yaml_class in (_Loader, _Dumper):
    _yaml_class.add_implicit_resolver(_FLOAT, _BARE_EXPONENT, list("-+0123456789"))


def read_document(path: Path, *, is_ours: bool = False) -> dict[Any, Any]:
    """Read a YAML file that holds one mapping, and raise `BadInput` for anything else.

    `is_ours` says that Reins wrote the file. Unless an editor has changed its encoding, it is then read without the
    decoding library, which the Python of a job that an earlier release has queued does not have.
    """
    try:
        with path.open("rb") as file:
            data = file.read(size_limits.CONFIG_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if len(data) > size_limits.CONFIG_BYTES:
        raise BadInput(
            f"{path} is too large to be a configuration file: the limit is {size_limits.CONFIG_BYTES:,} bytes"
        )
    try:
        documents = _parse(data.decode("utf-8-sig") if is_ours and _is_utf8(data) else decode(data))
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = (
            ". The file mixes tabs and spaces: indent with spaces alone" if b"\n\t" in data and b"\n " in data else ""
        )
        raise BadInput(f"{path}{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError):
        raise BadInput(f"{path} is not a YAML text file") from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise BadInput(f"{path} should hold one set of settings, with lines such as `env: CartPole-v1`")
    return documents[0]


def read_settings(path: Path, env: str | None = None, algo: str | None = None) -> Settings:
    """Read the settings from a configuration file, a run folder, or the entry for `env` in an RL Zoo file."""
    document = read_document(path / "config.yml" if path.is_dir() else path)
    return zoo_settings(document, path, env, algo) if is_zoo_file(document) else flatten(document)


def config_text(config: RunConfig) -> str:
    """Return the YAML text of a run's `config.yml`."""
    return yaml.dump(config.to_document(), Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def _parse(text: str) -> list[Any]:
    """Parse the text as it is, and if that fails, again after `_clean_whitespace`."""

    def documents_in(source: str) -> list[Any]:
        return [each for each in yaml.load_all(source, _Loader) if each is not None]

    # A no-break space is valid YAML, but it would become part of a key.
    with suppress(yaml.YAMLError):
        if not _NO_BREAK_SPACE_BY_A_KEY.search(text):
            return documents_in(text)
    return documents_in(_clean_whitespace(text))


def _clean_whitespace(text: str) -> str:
    """Replace the tabs and no-break spaces that editors and web pages leave around keys and values.

    PyYAML rejects such tabs, and reads a no-break space as part of the key or value. Text in a `|` or `>` block keeps
    all but its indentation.
    """
    lines = []
    block_owner: int | None = None  # the indentation of the key whose block of text this is
    block_margin = ""
    for line in re.split(r"\r\n?|\n", text.rstrip("\x1a\x00")):
        content = line.lstrip()
        margin = line[: len(line) - len(content)]
        if block_owner is not None and (not content or len(margin.expandtabs(4)) > block_owner):
            block_margin = block_margin or (margin if content else "")
            lines.append(" " * len(block_margin.expandtabs(4)) + line[len(block_margin) :])
            continue
        indent = len(margin.expandtabs(4))
        lines.append(" " * indent + re.sub(r"^([\w.-]+)\s*:\s+", r"\1: ", content.rstrip()))
        block_owner = indent if _STARTS_BLOCK_TEXT.search(content) else None
        block_margin = ""
    return "\n".join(lines)
