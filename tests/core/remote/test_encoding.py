"""What crosses between machines: values survive, and nothing else gets in."""

import hashlib
import inspect
import io
import json
import pickle
import pkgutil
import random
import struct
import typing
import zlib
from datetime import date
from enum import Enum
from pathlib import Path

import numpy as np
import pytest

from sb3_reins.core.config.run_config import parse_config
from sb3_reins.core.envs.frames import ImageFrame
from sb3_reins.core.remote import interface
from sb3_reins.core.remote.encoding import DamagedStream, decode, encode, field_names, listed_class
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.status import State, Status
from sb3_reins.core.util import size_limits

FINGERPRINTS = {1: "5636826ef088", 2: "e699e0c22414", 3: "2fea928777ca"}
VALUE = {
    ("a", 1): [None, True, -0.5, float("inf"), "\udcff\n", b"\0", {1}, frozenset("x"), date(2026, 1, 2)],
    "records": [
        Status(state=State.PAUSED),
        parse_config({"env": "CartPole-v1", "hyperparams.learning_rate": "lin_1e-3"}),
    ],
}


def message_of(tree, attached=b""):
    text = json.dumps(tree).encode()
    return zlib.compress(struct.pack("<I", len(text)) + text + attached)


def test_values_arrive_as_they_were_and_paths_get_their_machine():
    assert decode(encode(VALUE, ""), "lab") == VALUE
    folder = decode(encode(RunFolder(Path("/runs/a")), ""), "lab")
    assert (folder.machine, folder.name) == ("lab", "a")
    assert decode(encode(folder, "lab"), "") == RunFolder(Path("/runs/a"))


def test_a_drawing_arrives_exactly_and_a_detailed_picture_small():
    drawing = np.zeros((400, 600, 3), np.uint8)
    drawing[100:200, 50:90] = 200
    assert np.array_equal(decode(encode(ImageFrame(drawing), "", with_jpeg=True), "lab").pixels, drawing)
    photo = (drawing + np.random.default_rng(0).integers(0, 8, drawing.shape)).astype(np.uint8)
    message = encode(ImageFrame(photo), "", with_jpeg=True)
    assert len(message) < 50_000
    assert np.abs(decode(message, "lab").pixels - photo.astype(float)).mean() < 4


def test_nothing_is_unpickled_or_built_unless_it_is_listed(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.save(array := io.BytesIO(), np.array([Trap()]), allow_pickle=True)
    for message in (
        pickle.dumps(Trap()),
        zlib.compress(pickle.dumps(Trap())),
        message_of(["array", 0, array.tell()], array.getvalue()),
        message_of(["util.atomic:write_atomically", ["path", str(tmp_path / "ran")], ["bytes", 0, 0]]),
    ):
        with pytest.raises(DamagedStream):
            decode(message, "")
    assert not (tmp_path / "ran").exists()


def test_a_message_or_a_frame_past_the_limit_is_refused(monkeypatch):
    large = encode(bytes(2000), "")
    frame = encode(ImageFrame(np.zeros((30, 30, 3), np.uint8)), "")
    monkeypatch.setattr(size_limits, "MESSAGE_BYTES", 1000)
    for message in (large, frame):
        with pytest.raises(DamagedStream):
            decode(message, "lab")


def test_any_damage_inside_a_message_gives_a_value_or_the_one_error():
    plain = zlib.decompress(encode([VALUE, np.arange(5)], ""))
    generator = random.Random(0)
    refused = 0
    for _ in range(500):
        damaged = bytearray(plain)
        damaged[generator.randrange(len(plain))] = generator.randrange(256)
        try:
            decode(zlib.compress(damaged), "lab")
        except DamagedStream:
            refused += 1
    assert refused > 250


def test_the_classes_in_the_fields_of_a_listed_class_are_listed():
    def classes_in(hint):
        if isinstance(hint, type) and hint.__module__.startswith(interface.PACKAGE):
            yield interface.name_of(hint)
        for each in typing.get_args(hint):
            yield from classes_in(each)

    needed = {
        name
        for listed in interface.CLASS_NAMES
        for hint in typing.get_type_hints(listed_class(listed)).values()
        for name in classes_in(hint)
    }
    assert needed - interface.CLASS_NAMES == {"envs.frames:ImageFrame", "protocol.commands:Command"}


def test_the_protocols_number_changes_with_what_crosses():
    classes = {name: listed_class(name) for name in sorted(interface.CLASS_NAMES)}
    shapes = [
        (name, [member.value for member in each] if issubclass(each, Enum) else field_names(each))
        for name, each in classes.items()
    ]
    functions = {name: pkgutil.resolve_name(interface.PACKAGE + name) for name in sorted(interface.FUNCTIONS)}
    shapes += [(name, list(inspect.signature(each).parameters)) for name, each in functions.items()]
    assert list(map(interface.name_of, functions.values())) == list(functions)
    fingerprint = hashlib.sha256(json.dumps(shapes).encode()).hexdigest()[:12]
    assert FINGERPRINTS[interface.PROTOCOL] == fingerprint, "increase PROTOCOL, and give it this fingerprint"
