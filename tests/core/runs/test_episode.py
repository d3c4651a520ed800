"""A recorded episode's sums are right, and its files are thinned evenly and read with care."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

from sb3_reins.core.errors import BadInput
from sb3_reins.core.runs.episode import EpisodeContext, EpisodeInfo, RecordedEpisode
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.recordings import RecordingWriter, find_episode, least_missed, list_recordings


def episode_of(ends=(False, False, True), infos=None, **context):
    return RecordedEpisode(
        EpisodeInfo(7, 3, 7.0, 3, None, ("worst",)),
        EpisodeContext(gamma=0.5, **context),
        {"": np.zeros((4, 1))},
        actions=np.zeros(3, int),
        rewards=np.array([1.0, 2, 4]),
        ends=np.array(ends),
        step_infos=infos or {},
        values=np.array([3.0, 4, 10, 20]),
        outputs=np.empty((3, 0)),
    )


def test_returns_and_td_errors_stop_at_an_end_and_go_on_past_a_time_limit():
    ended = episode_of()
    assert (ended.returns.tolist(), ended.td_errors.tolist(), ended.biggest_surprise) == ([3, 4, 4], [0, 3, -6], 2)
    cut = episode_of(is_truncated=True)
    assert (cut.returns.tolist(), cut.td_errors.tolist()) == ([3, 4, 4], [0, 3, 4])
    assert cut.returns_with(20).tolist() == [5.5, 9, 14]
    assert episode_of(ends=(True, False, True)).returns.tolist() == [1, 4, 4]


def test_terms_add_up_to_the_reward_with_a_remainder():
    infos = {"gain": np.array([2, np.nan, 5]), "cost": np.array([1.0, 0, 1])}
    parts = episode_of(infos=infos, terms={"gain": 1, "cost": -1}).reward_by_term
    assert {name: each.tolist() for name, each in parts.items()} == {
        "gain": [2, 0, 5],
        "cost": [-1, 0, -1],
        "remainder": [0, 2, 0],
    }


@pytest.mark.parametrize("evaluations", [250, 1000, 7777])
def test_thinning_keeps_the_first_and_the_last_and_spreads_the_rest_evenly(evaluations):
    kept = []
    for step in range(evaluations):
        kept.append(step)
        if len(kept) > 50:
            kept.remove(least_missed(kept))
    assert (kept[0], kept[-1]) == (0, evaluations - 1)
    assert np.diff(kept).max() <= 2 * evaluations / 49


@pytest.fixture
def folder(tmp_path):
    folder = RunFolder(tmp_path)
    RecordingWriter(folder).write(7, [episode_of(infos={"../é\0.npy": np.ones(3)})], None)
    return folder


def test_any_name_in_info_survives_and_an_unknown_id_gets_a_suggestion(folder):
    assert list(find_episode(folder, "7-worst").step_infos) == ["../é\0.npy"]
    with pytest.raises(BadInput, match=r"no episode 7-wors\b.*7-worst"):
        find_episode(folder, "7-wors")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:200]),
        lambda path: path.unlink(),
        lambda path: np.savez(path, actions=np.zeros(3)),
        lambda path: np.savez(path, **dict(np.load(path)) | {"rewards": np.zeros(9)}),
        lambda path: np.savez(path, **dict(np.load(path)) | {"context": np.array([{}], object)}),
    ],
    ids=["cut", "gone", "other", "uneven", "pickled"],
)
def test_a_damaged_episode_is_refused_by_name(folder, damage):
    damage(folder.episodes / "7" / "worst.npz")
    with pytest.raises(BadInput, match=r"worst\.npz"):
        find_episode(folder, "7-worst")


@pytest.mark.parametrize("index", ["", "{}x", "[1]", json.dumps([{"ranks": ["../other"]}])])
def test_a_recording_whose_index_is_damaged_is_left_out(folder, index):
    (folder.episodes / "7" / "index.json").write_text(index)
    assert list_recordings(folder) == []


@pytest.mark.parametrize(
    ("rows", "columns", "is_picture"),
    [
        (np.full((4, 8, 8), 2, np.uint8), 64, False),
        (np.full((4, 8, 8, 3), 255, np.uint8), 192, True),
        (np.zeros((4, 84, 84), np.uint8), 0, True),
        (np.zeros((4, 1080)), 1000, False),
    ],
    ids=["board", "small image", "image", "lidar"],
)
def test_observations_are_numbers_or_pictures_or_both(rows, columns, is_picture):
    episode = replace(episode_of(), observations={"": rows})
    assert (len(episode.observation_columns), episode.picture(0) is not None) == (columns, is_picture)


def test_what_another_thread_pickles_does_not_change_as_the_window_reads_it():
    episode = episode_of()
    before = pickle.dumps(episode)
    assert episode.biggest_surprise == 2
    assert pickle.dumps(episode) == before
