"""The shortcuts give torch's bits, and leave to torch whatever they do not know."""

import copy
from contextlib import nullcontext

import pytest
import torch
from scripted import run
from stable_baselines3 import DDPG, PPO, SAC, TD3
from stable_baselines3.common.envs import FakeImageEnv
from torch.optim import Adam

from sb3_reins import ReinsCallback
from sb3_reins.core.config.policy_kwargs import CLASSES
from sb3_reins.core.runs.status import Phase
from sb3_reins.core.training.speedups import adam as fast_adam
from sb3_reins.core.training.speedups.adam import FastUpdate
from sb3_reins.core.training.speedups.skip_needless_work import fast_modules


def trained(change=lambda adam, step: None, *, quickly, seed=0, **options):
    """Return the weights and Adam's state after a dozen steps, with `change` called before each."""
    rng = torch.Generator().manual_seed(seed)
    shapes = [tuple(torch.randint(1, 70, (rank,), generator=rng).tolist()) for rank in (2, 1, 0, 3)]
    weights = [torch.randn(shape, generator=rng) for shape in shapes]
    adam = Adam(weights, **options)
    stepper = fast_adam.FastAdam(adam) if quickly else adam
    clip = fast_adam.fast_clip if quickly else torch.nn.utils.clip_grad_norm_
    for step in range(12):
        stepper.zero_grad()
        assert all(each.grad is None for each in adam.param_groups[0]["params"])
        for each in weights:
            each.grad = torch.randn(each.shape, generator=rng) * 10.0 ** (step % 6 - 4)
        change(adam, step)
        clip(iter(weights), 0.5)
        stepper.step()
    return weights, adam.state_dict()["state"]


def assert_same_bits(*arguments, **options):
    ours, theirs = (trained(*arguments, quickly=each, **options) for each in (True, False))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)


def test_the_installed_torch_takes_the_shortcuts_without_touching_its_generator():
    before = torch.get_rng_state()
    assert fast_adam.matches_torch.__wrapped__()
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("options", [{}, {"eps": 1e-5, "betas": (0.3, 0.9)}, {"weight_decay": 0.1}, {"amsgrad": True}])
def test_any_shapes_and_options_give_torchs_bits(seed, options):
    assert_same_bits(seed=seed, **options)


def first_weight(adam):
    return adam.param_groups[0]["params"][0]


def add_a_group(adam):
    adam.add_param_group({"params": [extra := torch.ones(3)]})
    extra.grad = torch.ones(3)


def swap_a_weight(adam):
    del adam.state[first_weight(adam)]
    adam.param_groups[0]["params"][0] = other = torch.ones(3)
    other.grad = torch.ones(3)


def double_a_gradient(adam, *_):
    first_weight(adam).grad.mul_(2)


MEDDLING = {
    "a new rate": lambda adam: adam.param_groups[0].update(lr=0.3),
    "a gradient missing": lambda adam: setattr(first_weight(adam), "grad", None),
    "a gradient of NaN": lambda adam: first_weight(adam).grad.fill_(torch.nan),
    "the state forgotten": lambda adam: adam.state.clear(),
    "the state loaded": lambda adam: adam.load_state_dict(copy.deepcopy(adam.state_dict())),
    "another group": add_a_group,
    "another weight": swap_a_weight,
    "a hook before": lambda adam: adam.register_step_pre_hook(double_a_gradient),
    "a hook after": lambda adam: adam.register_step_post_hook(lambda *_: first_weight(adam).mul_(0.5)),
}


@pytest.mark.parametrize("meddling", MEDDLING)
def test_a_scripts_meddling_with_its_optimiser_has_its_usual_effect(meddling):
    def change(adam, step):
        if step == 4:
            MEDDLING[meddling](adam)
        for each in adam.param_groups[0]["params"][: step > 4]:
            each.grad = torch.ones_like(each) if each.grad is None else each.grad

    assert_same_bits(change)


def test_a_torch_that_rounds_otherwise_is_left_to_itself(monkeypatch):
    lerp = torch._foreach_lerp_
    monkeypatch.setattr(torch, "_foreach_lerp_", lambda a, b, weight: lerp(a, b, weight * (1 + 1e-6)))
    monkeypatch.setattr(fast_adam, "matches_torch", fast_adam.matches_torch.__wrapped__)
    model = PPO("MlpPolicy", "CartPole-v1", device="cpu")
    with FastUpdate(model):
        assert "step" not in vars(model.policy.optimizer)
        assert torch.nn.utils.clip_grad_norm_ is not fast_adam.fast_clip


def test_a_scheduler_keeps_its_place():
    model = PPO("MlpPolicy", "CartPole-v1", device="cpu")
    update = FastUpdate(model)
    adam = model.policy.optimizer
    torch.optim.lr_scheduler.StepLR(adam, 1)
    step = adam.step
    with update:
        assert adam.step is step
    assert adam.step is step


def test_nothing_is_left_behind_by_an_update_that_fails():
    model = SAC("MlpPolicy", "Pendulum-v1", device="cpu", buffer_size=10)
    parts = [*model.policy.modules(), model.actor.optimizer, model.critic.optimizer]
    model.critic.optimizer.step()
    before = [set(vars(each)) for each in parts]

    def fail():
        with fast_modules(model), FastUpdate(model):
            model.critic.optimizer.step()
            assert not any(each.requires_grad for each in model.critic.parameters())
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert [set(vars(each)) for each in parts] == before
    assert all(each.requires_grad for each in model.critic.parameters())
    assert torch.nn.utils.clip_grad_norm_ is not fast_adam.fast_clip


def assert_streamlining_changes_nothing(algorithm, policy, env, **policy_kwargs):
    def weights(way):
        arguments = {"learning_starts": 8, "batch_size": 8, "policy_kwargs": policy_kwargs | {"net_arch": [8]}}
        model = algorithm(policy, env, seed=0, device="cpu", buffer_size=100, **arguments)
        model.env.envs[0].observation_space.seed(0)
        with way(model):
            return model.learn(14).policy.state_dict()

    torch.testing.assert_close(weights(fast_modules), weights(nullcontext), rtol=0, atol=0)


@pytest.mark.parametrize("name", ["RReLU", *CLASSES["activation_fn"]])
def test_every_activation_ends_with_the_same_weights(name):
    assert_streamlining_changes_nothing(SAC, "MlpPolicy", "Pendulum-v1", activation_fn=getattr(torch.nn, name))


@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize("algorithm", [SAC, TD3, DDPG])
def test_a_features_extractor_learns_as_it_would(algorithm, is_shared):
    env = FakeImageEnv(screen_height=36, screen_width=36, discrete=False)
    assert_streamlining_changes_nothing(algorithm, "CnnPolicy", env, share_features_extractor=is_shared)


def test_hooks_in_a_network_of_the_users_are_called(tmp_path):
    (tmp_path / "net.py").write_text(
        "from torch import nn\n"
        "def extractor(space):\n"
        "    layers = nn.Sequential(nn.utils.spectral_norm(nn.Linear(4, 8)))\n"
        "    layers.features_dim = 8\n"
        "    return layers\n"
    )
    network = {"features_extractor_class": f"{tmp_path}/net.py:extractor"}
    training = run(env="CartPole-v1", steps=64, n_steps=32, batch_size=32, policy_kwargs=network)
    plain = PPO(
        "MlpPolicy", "CartPole-v1", n_steps=32, batch_size=32, seed=0, policy_kwargs=training.model.policy_kwargs
    )
    torch.testing.assert_close(training.weights, plain.learn(64).policy.state_dict(), rtol=0, atol=0)


def test_an_optimiser_may_be_known_to_two_modules_and_its_weights_may_change_type():
    policy = (model := PPO("MlpPolicy", "CartPole-v1", device="cpu")).policy
    policy.value_net.optimizer = policy.optimizer
    update = FastUpdate(model)
    with update:
        assert "step" in vars(policy.optimizer)
    policy.double()
    with update:
        assert "step" not in vars(policy.optimizer)


def torch_as_it_is(model):
    """Say, from inside an update, which parts of torch are still its own."""
    return {
        "clipping": torch.nn.utils.clip_grad_norm_ is torch.nn.utils.clip_grad.clip_grad_norm_,
        "adam": "step" not in vars(model.policy.optimizer),
        "checks": torch.distributions.Distribution._validate_args,
        "modules": "parameters" not in vars(model.policy),
    }


def test_the_setting_turns_every_speed_up_off_and_changes_no_weight():
    seen = []

    def script(training):
        yield from training.until_phase(Phase.UPDATING)
        seen.append(set(torch_as_it_is(training.model).values()))

    fast, plain = (
        run(script, env="CartPole-v1", steps=64, n_steps=32, batch_size=32, speedups=each) for each in (True, False)
    )
    assert seen == [{False}, {True}]
    torch.testing.assert_close(fast.weights, plain.weights, rtol=0, atol=0)


def test_the_callback_leaves_torch_as_it_is():
    model = PPO("MlpPolicy", "CartPole-v1", n_steps=32, batch_size=32, n_epochs=1)
    seen = []
    model.policy.optimizer.register_step_pre_hook(lambda *_: seen.extend(torch_as_it_is(model).values()))
    model.learn(64, ReinsCallback())
    assert seen == [True] * 8
