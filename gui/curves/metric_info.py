"""Define each metric's title, meaning and healthy behaviour, in the order in which the charts are shown."""

from dataclasses import dataclass, replace

from ...core.runs import metrics
from ...core.runs.metrics import TimePart
from .reward_terms import term_metrics, term_of, term_title

_CHARTS_BEFORE_ENV_INFO = 3
_SECONDARY_TITLES = {
    metrics.EVAL_REWARD: "Evaluation",
    metrics.EVAL_STD: "Evaluation's spread",
    metrics.EVAL_LENGTH: "Evaluation's length",
    metrics.EVAL_SUCCESS: "Evaluation's success",
    metrics.TAKEOVER_REWARD: "Your reward",
    metrics.TAKEOVER_LENGTH: "Your episodes' length",
}
TIME_PARTS = {
    TimePart.ENVIRONMENT: ("Environment", "its steps and resets, with its wrappers."),
    TimePart.POLICY: ("Policy", "choosing actions, and storing the steps."),
    TimePart.UPDATE: ("Update", "the gradient steps."),
    TimePart.EVALUATION: ("Evaluation", "playing and recording its episodes."),
    TimePart.SAVING: ("Saving", "writing checkpoints."),
    TimePart.CALLBACKS: ("Callbacks", "your own, apart from their evaluations and saves."),
    TimePart.REINS: ("Reins", "its checks, metrics and frames."),
}
"""The title of each part of a run's time, and what counts towards it."""


@dataclass(frozen=True)
class MetricInfo:
    """A `MetricInfo` describes one chart: its main metric, its help text, and the other metrics drawn with it."""

    metric: str
    title: str
    meaning: str = ""
    healthy: str = ""
    noisy: bool = True
    """Only noisy metrics are smoothed."""
    evaluation: str | None = None
    spread: str | None = None
    """The metric with the standard deviation of `evaluation`."""
    takeover: str | None = None
    """The matching metric for episodes in which the user took over."""
    extremes: tuple[str, ...] = ()
    """The metrics with the lowest and the highest values."""
    terms: tuple[str, ...] = ()
    """The reward's terms. A chart of these has no main metric, and `metric` is their names' prefix."""

    @property
    def metrics(self) -> tuple[str, ...]:
        return tuple(
            filter(None, (self.metric, self.evaluation, self.spread, self.takeover, *self.extremes, *self.terms))
        )


def _unsmoothed(metric: str, title: str, meaning: str, healthy: str) -> MetricInfo:
    return MetricInfo(metric, title, meaning, healthy, noisy=False)


REWARD = MetricInfo(
    metrics.EPISODE_REWARD,
    "Reward",
    "The total reward of each training episode, its running mean, and evaluations with one standard deviation. "
    "Episodes that you drove stay out of the mean.",
    "It rises, then levels off. Evaluations are often higher, since the agent does not explore in them.",
    evaluation=metrics.EVAL_REWARD,
    spread=metrics.EVAL_STD,
    takeover=metrics.TAKEOVER_REWARD,
)

_BY_TERM = MetricInfo(
    metrics.REWARD_TERMS,
    "Reward by term",
    "The sum of each of the reward's terms over a training episode. With any remainder, they add up to the return.",
    "The terms that stand for your goal grow most. If another does, the agent has found a way to be paid without it.",
)

METRIC_INFO = (
    REWARD,
    MetricInfo(
        metrics.EPISODE_LENGTH,
        "Episode length",
        "Steps in each training episode, their running mean, and the mean in evaluations.",
        "It rises where the task is to survive, and falls where it is to reach a goal.",
        evaluation=metrics.EVAL_LENGTH,
        takeover=metrics.TAKEOVER_LENGTH,
    ),
    MetricInfo(
        metrics.EPISODE_SUCCESS,
        "Success",
        "Whether each training episode's last info tells of success, their running mean, and the share in evaluations.",
        "It rises towards 1.",
        evaluation=metrics.EVAL_SUCCESS,
    ),
    _unsmoothed(
        metrics.MEAN_SUCCESS,
        "SB3's success rate",
        "The share of successes among the recent episodes whose last info has is_success.",
        "It rises towards 1.",
    ),
    MetricInfo(
        "train/value_loss",
        "Value loss",
        "How far the critic's predicted returns are from those observed.",
        "It often grows while rewards grow, then falls. Endless growth means divergence.",
    ),
    MetricInfo(
        "train/entropy_loss",
        "Entropy loss",
        "Minus the policy's entropy: the higher, the more certain the policy is.",
        "It rises slowly. A jump early on means that exploration has collapsed.",
    ),
    MetricInfo(
        "train/critic_loss",
        "Critic loss",
        "The error of the Q-networks against their targets.",
        "It is noisy, but bounded. Endless growth means divergence.",
    ),
    MetricInfo(
        "train/actor_loss",
        "Actor loss",
        "Roughly minus the value that the critic gives to the policy's actions.",
        "It drifts while the critic finds its scale, then falls as the policy improves.",
    ),
    MetricInfo(
        "train/explained_variance",
        "Explained variance",
        "The share of the returns' variation that the critic predicts.",
        "It nears 1. At 0 the critic is no better than a constant, which is normal once all returns are equal.",
    ),
    MetricInfo(
        "train/approx_kl",
        "Approximate KL",
        "How far one update moved the policy.",
        "Mostly under 0.02. Spikes above 0.1 call for a lower learning rate.",
    ),
    MetricInfo(
        "train/clip_fraction",
        "Clip fraction",
        "The share of samples that PPO's clipping held back.",
        "Up to about 0.2. Above 0.3 the updates are too large.",
    ),
    MetricInfo(
        "train/loss",
        "Loss",
        "What the optimiser minimises: the weighted sum of all losses, or for DQN the Q-value error.",
        "It need not fall, because the data changes with the policy. It should stay bounded.",
    ),
    _unsmoothed(
        "rollout/exploration_rate",
        "Exploration rate",
        "The chance that DQN takes a random action.",
        "It falls to its final value only after the agent has met some reward.",
    ),
    MetricInfo(
        "train/policy_gradient_loss",
        "Policy loss",
        "PPO's clipped objective, negated.",
        "Small, mostly a little below 0.",
    ),
    MetricInfo("train/policy_loss", "Policy loss", "A2C's policy-gradient loss.", "It is noisy around 0."),
    MetricInfo(
        "train/ent_coef",
        "Entropy weight",
        "How much SAC rewards randomness.",
        "When learned, it falls and then settles. Endless growth means divergence.",
    ),
    MetricInfo(
        "train/ent_coef_loss",
        "Entropy weight loss",
        "Pushes the entropy weight until the policy's entropy meets its target.",
        "It ends up moving around 0.",
    ),
    MetricInfo(
        "train/policy_objective", "Policy objective", "The gain that TRPO expects of its step.", "Small and positive."
    ),
    MetricInfo(
        "train/kl_divergence_loss", "KL divergence", "How far TRPO's step moved the policy.", "Just under target_kl."
    ),
    MetricInfo(
        "train/is_line_search_success", "Step accepted", "Whether TRPO found a step that helps.", "Nearly always 1."
    ),
    _unsmoothed("train/std", "Action noise", "The standard deviation of the exploration noise.", "It falls slowly."),
    _unsmoothed(
        metrics.MEAN_REWARD,
        "SB3's mean reward",
        "The mean over the agent's last stats_window_size episodes, 100 by default.",
        "It rises, and lags the running mean above.",
    ),
    _unsmoothed(
        "rollout/ep_len_mean",
        "SB3's mean length",
        "The mean over the agent's last stats_window_size episodes, 100 by default.",
        "It follows the episode length.",
    ),
    _unsmoothed(
        "train/learning_rate", "Learning rate", "The optimiser's step size.", "Constant, or falling on schedule."
    ),
    _unsmoothed(
        "train/clip_range", "Clip range", "How far PPO lets an update go.", "Constant, or falling on schedule."
    ),
    _unsmoothed(
        "train/clip_range_vf",
        "Value clip range",
        "How far PPO lets an update move the predicted values.",
        "Constant, or falling on schedule.",
    ),
    _unsmoothed(
        metrics.IMITATION_STRENGTH,
        "Your help",
        "How strongly the agent imitates you: the part of the way to your best score that it still has to go.",
        "It falls to 0 as the agent catches up, and returns if the agent slips back.",
    ),
    MetricInfo(
        metrics.AGREEMENT,
        "Agreement",
        "The share of your steps at which the agent would now choose as you did.",
        "High while it imitates you. It may fall once the agent finds a better way.",
    ),
    MetricInfo(
        metrics.ACTION_SPREAD,
        "Action spread",
        "How evenly the actions taken cover their range: 1 is uniform, and 0 is always the same action.",
        "It falls as the agent learns, but rarely to 0.",
    ),
    _unsmoothed(
        metrics.LONGEST_GAP,
        "Longest gap",
        "The most seconds from one step to the next, with updates, evaluations and pauses.",
        "Below what a real-time simulator tolerates. If it is not, set simulator.keepalive.",
    ),
    _unsmoothed(
        metrics.CPU,
        "CPU, %",
        "Of one core, over the run's processes. In a thread, the window counts too.",
        "About 100 for each thread or worker. Far less means waiting.",
    ),
    _unsmoothed(
        metrics.MEMORY,
        "Memory, MB",
        "Resident, over the run's processes. In a thread, the window counts too.",
        "Level, once a replay buffer is full.",
    ),
    _unsmoothed(
        metrics.DISK_USED, "Disk, MB", "The size of the run's folder.", "Level, once old checkpoints are being removed."
    ),
    _unsmoothed(
        metrics.GPU_LOAD,
        "GPU, %",
        "The load of the card that the run is on, with whatever else uses it.",
        "High for a CNN, low for an MLP.",
    ),
    _unsmoothed(metrics.GPU_MEMORY, "GPU memory, MB", "Taken by the run's processes.", "Level."),
    _unsmoothed("time/fps", "Mean speed", "Steps per second since the start, pauses included.", "Steady."),
    _unsmoothed("train/n_updates", "Updates", "Gradient steps so far; for PPO, epochs.", "It rises steadily."),
    _unsmoothed("time/episodes", "Episodes", "Episodes that the agent has ended.", "It keeps rising."),
    _unsmoothed("time/iterations", "Rollouts", "Rollouts collected so far.", "It rises steadily."),
    _unsmoothed("time/time_elapsed", "Seconds elapsed", "Time since training began.", "A jump is a pause or a stall."),
    _unsmoothed(
        "time/total_timesteps", "Steps", "Steps taken in all environments.", "Against time, it rises steadily."
    ),
    *(
        _unsmoothed(
            metrics.TIME_SHARE + part.value,
            f"Time: {title}",
            f"The share of the time since the run was started or resumed, without pauses. {title}: {meaning}",
            "It levels off. The largest share is the one worth making faster.",
        )
        for part, (title, meaning) in TIME_PARTS.items()
    ),
)


def metric_infos_for(names: set[str]) -> list[MetricInfo]:
    """Return the charts that cover all of a run's metrics, including those that `METRIC_INFO` does not list."""
    known = [entry for entry in METRIC_INFO if names.intersection(entry.metrics)]
    env_infos = [_env_info_entry(name, names) for name in sorted(names) if name.startswith(metrics.INFO)]
    extremes = {name for entry in env_infos for name in entry.extremes}
    env_infos = [entry for entry in env_infos if entry.metric not in extremes]
    terms = term_metrics(names)
    by_term = [replace(_BY_TERM, terms=tuple(terms))] if terms else []
    others = names.difference(terms, *(entry.metrics for entry in (*known, *env_infos)))
    # The user's own numbers come early, where they are seen without scrolling.
    first = [entry for entry in known if entry in METRIC_INFO[:_CHARTS_BEFORE_ENV_INFO]]
    return first + by_term + env_infos + known[len(first) :] + [MetricInfo(name, name) for name in sorted(others)]


def single_metrics(names: set[str]) -> list[MetricInfo]:
    """Return a separate chart for each metric, as a comparison of several runs needs."""
    singles = []
    for entry in metric_infos_for(names):
        for metric in filter(names.__contains__, entry.metrics):
            title = entry.title if metric == entry.metric else _SECONDARY_TITLES.get(metric, metric)
            title = f"Term: {term_title(term_of(metric))}" if entry.terms else title
            is_noisy = entry.noisy and metric in (entry.metric, *entry.terms)
            singles.append(
                REWARD if metric == REWARD.metric else MetricInfo(metric, title, entry.meaning, entry.healthy, is_noisy)
            )
    return sorted(singles, key=lambda each: each.metric in (metrics.EVAL_STD, metrics.EVAL_LENGTH))


def _env_info_entry(name: str, names: set[str]) -> MetricInfo:
    extremes = tuple(each for each in (name + metrics.MIN_SUFFIX, name + metrics.MAX_SUFFIX) if each in names)
    what = "its mean, between its lowest and highest" if extremes else "the share of them in which it was true"
    return MetricInfo(
        name, name, f"From the environment's info. For each stretch of steps: {what}.", noisy=False, extremes=extremes
    )
