import pytest

from sb3_reins.core.envs.code_digest import meaning_of

ENV = "class Env:\n    def other(self, R): pass\n    def step(self): return R\n"


def meaning(before):
    return meaning_of(f"{before}\n{ENV}".encode(), ("Env",))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("R = 1", "R = 2"),
        ("R = {}\nR.update(goal=1)", "R = {}\nR.update(goal=9)"),
        ("from rewards import dense as R", "from rewards import sparse as R"),
        ("if True:\n    def R(): return 1", "if True:\n    def R(): return 2"),
        ("W = 1\ndef R(W=W): return W", "W = 2\ndef R(W=W): return W"),
    ],
)
def test_what_an_environment_uses_counts(first, second):
    assert meaning(first) != meaning(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("R = 1\nseed = 1", "R = 1\nseed = 2"),
        ("from tools import R, PPO", "from tools import R, SAC"),
        ("import R\nR.random.seed(1)", "import R\nR.random.seed(2)"),
    ],
)
def test_the_rest_of_a_script_does_not(first, second):
    assert meaning(first) == meaning(second)
