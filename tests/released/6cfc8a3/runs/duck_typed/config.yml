env: released_envs:DuckTyped
algo: ppo
steps: 64
seed: 0
device: auto
threads: 1
vec_env: dummy
python: null
workdir: .
import_root: .
script: null
script_args: []
hyperparams:
  n_envs: 1
  normalize: false
  learning_rate: 0.0003
  gamma: 0.99
  env_kwargs: null
  n_steps: 32
  batch_size: 32
  n_epochs: 1
  clip_range: 0.2
  clip_range_vf: null
  target_kl: null
  gae_lambda: 0.95
  ent_coef: 0.0
  vf_coef: 0.5
  max_grad_norm: 0.5
  normalize_advantage: true
  use_sde: false
  sde_sample_freq: -1
  stats_window_size: 100
  policy: MlpPolicy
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
