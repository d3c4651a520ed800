# `goal` is checked by tests/benchmarks/presets.py.
# The CartPole settings are RL Baselines3 Zoo's; MountainCar's, Acrobot's and LunarLander's started from them.
cartpole:
  title: CartPole
  summary: Balance a pole on a moving cart.
  goal: 475
  config:
    env: CartPole-v1
    algo: ppo
    steps: 100000
    eval: {every: 5000}
    hyperparams:
      n_envs: 8
      n_steps: 32
      batch_size: 256
      n_epochs: 20
      gamma: 0.98
      gae_lambda: 0.8
      learning_rate: lin_0.001
      clip_range: lin_0.2

mountaincar:
  title: MountainCar
  summary: Rock a weak car up to the flag.
  goal: -130
  config:
    env: MountainCar-v0
    algo: ppo
    steps: 250000
    checkpoint: {every: 25000}
    hyperparams:
      n_envs: 16
      normalize: true
      n_steps: 32
      batch_size: 128
      n_epochs: 4
      gae_lambda: 0.98
      learning_rate: 0.001

acrobot:
  title: Acrobot
  summary: Swing a two-link arm above the line.
  goal: -100
  config:
    env: Acrobot-v1
    algo: ppo
    steps: 100000
    eval: {every: 5000}
    hyperparams:
      n_envs: 8
      normalize: true
      n_steps: 128
      batch_size: 128
      n_epochs: 4
      gae_lambda: 0.94
      learning_rate: lin_0.0005

pendulum:
  title: Pendulum
  summary: Swing up, and stay upright.
  goal: -200
  config:
    env: Pendulum-v1
    algo: sac
    steps: 10000
    eval: {every: 1000}
    checkpoint: {every: 2000}
    hyperparams:
      learning_rate: 0.002
      gamma: 0.98
      batch_size: 128
      buffer_size: 100000
      policy_kwargs: {net_arch: [64, 64]}

frozenlake:
  title: FrozenLake
  summary: Cross slippery ice, one move at a time.
  goal: 0.65
  config:
    env: FrozenLake-v1
    algo: dqn
    steps: 100000
    eval: {every: 5000, episodes: 50}
    hyperparams:
      n_envs: 4
      learning_rate: lin_0.001
      buffer_size: 100000
      batch_size: 128
      learning_starts: 1000
      target_update_interval: 500
      train_freq: 2
      exploration_fraction: 0.3

lunarlander:
  title: LunarLander
  summary: Land softly between the flags.
  goal: 200
  config:
    env: LunarLander-v3
    algo: ppo
    steps: 400000
    eval: {every: 20000}
    checkpoint: {every: 40000}
    hyperparams:
      n_envs: 16
      normalize: true
      n_steps: 256
      batch_size: 256
      n_epochs: 8
      gamma: 0.995
      ent_coef: 0.005
      learning_rate: lin_0.0015

teachthecar:
  title: Teach the car
  summary: The agent fails. You drive three episodes. It succeeds.
  goal: -299
  guide:
    alone: The car is too weak to drive straight up to the flag. Watch the agent try.
    invitation: The agent has not found the way. Press T, and show it how.
    driving: Hold ← or →, whichever way the car is rolling, and swing higher each time.
    again: None of your tries reached the flag, so there is nothing to copy. Press T to try again.
    learning: The agent is learning from you…
    success: Its last try reached the flag! Now it practises what you taught it.
    missed: Its last try missed the flag. It has reached it before, and it is still practising.
  config:
    env: MountainCar-v0
    algo: ppo
    steps: 102400
    teach: {guided: true}
    eval: {every: 0}
    checkpoint: {every: 20000}
    hyperparams:
      env_kwargs: {max_episode_steps: 300}
      n_envs: 4
      normalize: {norm_reward: false}
      n_steps: 128
      batch_size: 128
      n_epochs: 4
      gae_lambda: 0.98
      learning_rate: 0.001
