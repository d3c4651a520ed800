env: Blackjack-v1
algo: dqn
steps: 64
seed: 0
device: auto
threads: 1
vec_env: dummy
python: null
workdir: auto
import_root: auto
script: null
script_args: []
hyperparams:
  n_envs: 1
  normalize: false
  learning_rate: 0.0001
  gamma: 0.99
  env_kwargs: null
  buffer_size: 200
  learning_starts: 16
  batch_size: 32
  tau: 1.0
  train_freq: 4
  gradient_steps: 1
  n_steps: 1
  optimize_memory_usage: false
  replay_buffer_class: null
  replay_buffer_kwargs: null
  target_update_interval: 10000
  exploration_fraction: 0.1
  exploration_initial_eps: 1.0
  exploration_final_eps: 0.05
  max_grad_norm: 10.0
  stats_window_size: 100
  policy: MultiInputPolicy
  policy_kwargs:
    net_arch:
    - 4
  env_wrapper: null
  frame_stack: null
  vec_env_wrapper: null
  monitor_kwargs: null
  callback: null
eval:
  every: 0
  episodes: 2
  seed: 10000
  max_steps: 10000
  env: null
  env_kwargs: null
checkpoint:
  every: 0
  keep: 5
watch:
  probe: true
  stall_after: auto
  draw: null
simulator:
  single_instance: false
  keepalive: null
teach:
  enabled: true
  episodes: null
  guided: false
repair:
  time_limit: null
  rescale_actions: false
