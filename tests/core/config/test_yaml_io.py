import datetime
import math
import random
import sys

import pytest

from sb3_reins.core.config.run_config import parse_config
from sb3_reins.core.config.yaml_io import config_text, read_settings
from sb3_reins.core.errors import BadInput
from sb3_reins.core.runs.checkpoints import checkpoint_json, read_checkpoint
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.read_whole_run import read_config

CLEAN = """\
# Expérience 1
env: CartPole-v1
algo: ppo
steps: 1e5
vec_env: dummy
hyperparams:
  n_envs: 4
  normalize: true
  learning_rate: lin_1e-3
  policy_kwargs: {optimizer_kwargs: {eps: 1e-7}}
  env_kwargs: {name: "1e5"}
eval: {every: 10000, episodes: 10, seed: 10000}
watch: {stall_after: auto}
simulator: {single_instance: false, keepalive: null}
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "config.yml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return parse_config(read_settings(path))

    return read


def test_values(read):
    config = read(CLEAN)
    assert (config.steps, config.n_envs, config.hyperparams["learning_rate"]) == (100_000, 4, "lin_0.001")
    assert config.hyperparams["policy_kwargs"] == {"optimizer_kwargs": {"eps": 1e-7}}
    assert config.env_kwargs == {"name": "1e5"}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n  ", "\n\t"),
        CLEAN.replace("\n  ", "\n\xa0\xa0"),
        CLEAN.replace("\n", " \t\n"),
        CLEAN.replace("steps: 1e5", "steps:\t100,000"),
        CLEAN.replace("steps: 1e5", "n_timesteps: !!float 1e5"),
        f"---\n{CLEAN}---\n",
    ],
)
def test_as_people_save_it(read, content):
    assert read(content) == read(CLEAN)


def test_what_is_written_reads_back(read):
    assert read(config_text(read(CLEAN))) == read(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "should hold one set of settings"),
        ("- a\n- b", "should hold one set of settings"),
        ("env: a\nsteps: 1\nsteps: 2", "line 3: steps is set twice"),
        ("env: a\n  steps: [", "line 2"),
        ("env: !!python/object/apply:os.getcwd []", "os.getcwd is not read"),
        (b"PK\x03\x04\x00\x81\x8d", "not a YAML text file"),
        ("eval:\n\tevery: 1\n  episodes: 2", "indent with spaces alone"),
        ("env: a\neval: 5", "eval: expected a section"),
        ("env: a\nhyperparms: {n_envs: 2}", "Did you mean hyperparams"),
        ("env: a\nwatch: {stall_after: 0}", "must be above 0"),
        ("steps: 5", "no environment is named"),
    ],
)
def test_bad_files_name_their_cause(read, content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
)
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(12))
CHAIN = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(50))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LAUGHS, "more than 100,000 values"),
        (MERGES, "more than 100,000 values"),
        (CHAIN, "more than 32 deep"),
        ("env: " + "[" * 50_000, "more than 32 deep"),
        ("env: &a [*a]", "refers to itself"),
        ("#" * 1_000_001, "limit is 1,000,000 bytes"),
    ],
    ids=range(6),
)
def test_a_file_past_a_limit_is_refused(tmp_path, text, cause):
    (tmp_path / "c.yml").write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_settings(tmp_path / "c.yml")


def test_a_valid_file_is_read_as_it_is_written(tmp_path):
    (tmp_path / "a.yml").write_text("env_kwargs:\n  maze: |\n    start :   here  \n    \tgoal\n")
    assert read_settings(tmp_path / "a.yml") == {"hyperparams.env_kwargs": {"maze": "start :   here  \n\tgoal\n"}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("word", ["é", "½ €", "größe", "25 °C"])
def test_a_few_letters_beyond_ascii_are_not_misread(word, encoding, tmp_path):
    (tmp_path / "a.yml").write_bytes(f"env: {word}".encode(encoding))
    assert read_settings(tmp_path / "a.yml") == {"env": word}


def test_a_file_in_an_unknown_encoding_is_refused(tmp_path, capsys):
    (tmp_path / "run.yml").write_bytes("env: 東京、名前".encode("cp932"))
    with pytest.raises(BadInput, match="not a YAML text file"):
        read_settings(tmp_path / "run.yml")
    assert not capsys.readouterr().err


def test_a_runs_own_settings_are_read_without_the_decoding_library(tmp_path, monkeypatch):
    """A job that an earlier release has queued starts in a Python that was set up for that release."""
    monkeypatch.setitem(sys.modules, "bs4.dammit", None)
    (tmp_path / "config.yml").write_text("env: Café-v0", encoding="utf-8")
    assert read_config(RunFolder(tmp_path)).env == "Café-v0"


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_runs_settings_are_read_after_an_editor_has_saved_them(tmp_path, encoding):
    (tmp_path / "config.yml").write_text("env: Café-v0", encoding=encoding)
    assert read_config(RunFolder(tmp_path)).env == "Café-v0"


def random_value(rng, depth=3):
    texts = [
        "",
        "1e5",
        "no",
        "2024-01-02",
        "#.  \n a:   b\n#\t.\n",
        " padded ",
        "\xa0",
        "\x85\u2028",
        "0x1f",
        "1:30",
        "~",
    ]
    plain = [None, True, -3, 0.1, 1e-7, math.inf, datetime.date(2024, 1, 2), *texts]
    kind = rng.choice([None, None, list, tuple, dict] if depth else [None])
    if kind is dict:
        return {rng.choice(plain): random_value(rng, depth - 1) for _ in range(rng.randrange(4))}
    return kind(random_value(rng, depth - 1) for _ in range(rng.randrange(4))) if kind else rng.choice(plain)


def test_arguments_keep_their_types_and_text_in_config_yml_and_in_checkpoints(tmp_path):
    rng = random.Random(0)
    folder = RunFolder(tmp_path)
    for _ in range(200):
        arguments = {"value": random_value(rng)}
        config = parse_config({"env": "CartPole-v1", "hyperparams.env_kwargs": arguments})
        folder.config.write_text(config_text(config), encoding="utf-8")
        description = checkpoint_json("final", 0, None, [], "", config, folder, "", between_rollouts=True)
        (tmp_path / "checkpoint.json").write_bytes(description)
        for stored in (config, read_config(folder), read_checkpoint(tmp_path).config):
            assert repr(stored.env_kwargs) == repr(arguments)


def test_a_block_of_text_keeps_its_spaces_and_tabs(tmp_path):
    file = tmp_path / "settings.yml"
    file.write_text(
        "env: CartPole-v1\nhyperparams:\n\tenv_kwargs:\n\t\tmaze: |\n\t\t\t#.  \n\t\t\ta:   b\n\t\t\t#\t.\n"
    )
    assert parse_config(read_settings(file)).env_kwargs == {"maze": "#.  \na:   b\n#\t.\n"}
