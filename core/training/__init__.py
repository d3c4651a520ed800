"""This package runs SB3's own `learn()`, with hooks that let the user watch, steer and take over.

The hooks are called at safe points: places in `learn()` where training can pause, save or evaluate, such as before a
rollout, between two steps and before a minibatch. Most of its modules import torch.
"""
