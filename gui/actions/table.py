"""Every action, declared once: its title, keys, icon, and why it cannot apply."""

from dataclasses import dataclass

from ...core.runs.status import Pace
from ..models.run_controller import PACE_TITLES
from . import rules
from .rules import Rule


@dataclass(frozen=True)
class ActionSpec:
    name: str
    title: str
    key: str
    help: str
    icon: str = ""
    rule: Rule = lambda _: None
    checkable: bool = False


SEPARATOR = None
_CHOSEN = "the selected checkpoint, or else the newest"
_RUNS = "the selected runs, or else those that are compared"
MENUS: dict[str, tuple[ActionSpec | None, ...]] = {
    "&File": (
        ActionSpec(
            "new",
            "New run…",
            "Ctrl+N",
            "Train on any environment, with your own settings.",
            "plus",
            rules.not_while_starting,
        ),
        ActionSpec("batch", "New batch…", "Ctrl+Shift+B", "Train several seeds of several settings, here or on Slurm."),
        ActionSpec(
            "open_file",
            "Open environment or script…",
            "Ctrl+Shift+O",
            "Train on a Python file's environment, or run a training script as it is.",
            rule=rules.not_while_starting,
        ),
        ActionSpec("open_model", "Open model…", "Ctrl+M", "Watch, test or continue an SB3 model.zip from elsewhere."),
        ActionSpec("presets", "Presets", "Ctrl+G", "Show the ready-made runs.", "grid"),
        SEPARATOR,
        ActionSpec(
            "open",
            "Open runs or logs…",
            "Ctrl+O",
            "List every run and log below a folder: TensorBoard's too.",
            "folder",
        ),
        ActionSpec(
            "save_chart",
            "Save chart…",
            "Ctrl+Shift+S",
            "Save the large chart as you see it, as PNG or SVG.",
            rule=rules.needs_charts,
        ),
        ActionSpec(
            "figure",
            "Export figure…",
            "F7",
            "Save a chart for a paper, as PDF, SVG or PNG.",
            rule=rules.needs_comparison,
        ),
        ActionSpec("points", "Export points…", "F8", f"Save every point of {_RUNS} as CSV.", rule=rules.needs_chosen),
        ActionSpec(
            "scores",
            "Export scores…",
            "Shift+F8",
            "Save the final scores and settings as CSV.",
            rule=rules.needs_comparison,
        ),
        ActionSpec("reveal_run", "Show run folder", "Ctrl+R", "Show this run's files.", rule=rules.needs_chosen),
        SEPARATOR,
        ActionSpec("notifications", "Notifications…", "F9", "Choose how you are told that a run has ended or stalled."),
        ActionSpec(
            "shortcut", "Desktop shortcut…", "Shift+F9", "Put Reins in the application menu and on the desktop."
        ),
        ActionSpec("quit", "Quit", "Ctrl+Q", "Close Reins."),
    ),
    "&List": (
        ActionSpec("find", "Search", "Ctrl+F", "Find runs by name, tag, note or state."),
        ActionSpec(
            "overlay", "Compare", "F6", "Show the ticked runs on the same charts.", "compare", rules.needs_ticks
        ),
        ActionSpec(
            "tick_all",
            "Tick all",
            "Ctrl+Shift+A",
            "Tick every run that the search leaves.",
            rule=lambda now: None if now.listed else "No run is listed.",
        ),
        ActionSpec("untick", "Untick", "Ctrl+Shift+X", "Untick every run.", rule=rules.needs_ticks),
        SEPARATOR,
        ActionSpec("label", "Rename, tag or recolour…", "Shift+F2", f"Label {_RUNS}.", rule=rules.needs_chosen),
        ActionSpec("stop_chosen", "Stop…", "Shift+F6", f"Stop and save {_RUNS}.", rule=rules.needs_chosen_alive),
        ActionSpec(
            "trash", "Move to the trash…", "Ctrl+Shift+Delete", f"Remove {_RUNS}.", rule=rules.needs_chosen_ended
        ),
    ),
    "&Run": (
        ActionSpec("pause", "Pause", "P", "Hold training where it is, or let it go on.", "pause", rules.needs_live_run),
        ActionSpec("step", "Step", ".", "Take one step while paused.", "step", rules.needs_pause),
        ActionSpec("stop", "Stop", "Ctrl+.", "End the run and save the model.", "stop", rules.needs_run_to_stop),
        ActionSpec(
            "force_stop",
            "Force stop…",
            "Ctrl+Shift+K",
            "End the run's processes, after saving the model if it can be reached.",
            rule=rules.needs_own_process,
        ),
        ActionSpec(
            "where", "Where is it now?", "Ctrl+I", "Show the line that each thread is at.", rule=rules.needs_connection
        ),
        ActionSpec(
            "report", "Copy report", "Ctrl+Shift+C", "Copy a bug report, in Markdown.", rule=rules.needs_shown_run
        ),
        SEPARATOR,
        ActionSpec("checkpoint", "Checkpoint", "Ctrl+S", "Save the model now, and keep it.", "flag", rules.needs_model),
        ActionSpec(
            "settings",
            "Settings…",
            "Ctrl+,",
            "Change the learning rate, the budget and more.",
            "sliders",
            rules.needs_model,
        ),
        ActionSpec("evaluate", "Evaluate", "Ctrl+E", "Score the agent now.", "target", rules.needs_evaluation),
        SEPARATOR,
        ActionSpec("max", PACE_TITLES[Pace.MAX], "Ctrl+1", "Train as fast as possible.", "", rules.needs_agent, True),
        ActionSpec(
            "real",
            PACE_TITLES[Pace.REAL],
            "Ctrl+2",
            "Step at the environment's own rate.",
            "",
            rules.needs_live_run,
            True,
        ),
        ActionSpec(
            "slow", PACE_TITLES[Pace.SLOW], "Ctrl+3", "Step at a quarter of real time.", "", rules.needs_live_run, True
        ),
    ),
    "&Teach": (
        ActionSpec(
            "takeover",
            "Take over",
            "T",
            "Drive the training environment, or hand it back.",
            "keyboard",
            lambda now: rules.needs_nearness(now) or rules.needs_model(now),
        ),
        ActionSpec(
            "learn", "Learn from me", "Ctrl+Shift+L", "Imitate you, until it does as well.", "", rules.needs_model, True
        ),
        ActionSpec(
            "keys",
            "Keys…",
            "Ctrl+K",
            "Name this environment's actions, and choose their keys.",
            rule=lambda now: rules.needs_nearness(now) or rules.needs_agent(now),
        ),
        ActionSpec("pad", "Key pad", "Ctrl+J", "A small window on top that holds the keys.", checkable=True),
        ActionSpec("by_hand", "Play by hand…", "Ctrl+Shift+H", "Play any environment, with no training."),
        SEPARATOR,
        ActionSpec(
            "discard",
            "Throw away",
            "Ctrl+Backspace",
            "Stop learning from the selected episode, or else the newest; or bring it back.",
            rule=rules.needs_demonstration,
        ),
        ActionSpec(
            "export_episodes", "Export…", "Ctrl+Shift+E", "Save your episodes as .npz.", rule=rules.needs_demonstration
        ),
        ActionSpec(
            "reuse",
            "New run with these",
            "Ctrl+Shift+N",
            "Start again with these settings, and learn from your episodes at once.",
            rule=lambda now: rules.needs_demonstration(now) or rules.needs_settings(now),
        ),
    ),
    "&Checkpoints": (
        ActionSpec("watch", "Watch", "Ctrl+Y", f"Play {_CHOSEN}.", rule=rules.needs_playback),
        ActionSpec(
            "resume", "Resume…", "Ctrl+Return", f"Let this run go on from {_CHOSEN}.", "resume", rules.needs_ended_run
        ),
        ActionSpec("branch", "Branch…", "Ctrl+B", f"Start a new run from {_CHOSEN}.", rule=rules.needs_checkpoint),
        ActionSpec("test", "Test…", "Ctrl+Shift+T", f"Score {_CHOSEN} on fresh seeds.", rule=rules.needs_checkpoint),
        ActionSpec(
            "compare",
            "Before and after",
            "Ctrl+Shift+Y",
            f"Play the first policy beside {_CHOSEN}.",
            rule=rules.needs_two_environments,
        ),
        SEPARATOR,
        ActionSpec("name", "Name…", "F2", f"Name {_CHOSEN}, and keep it.", rule=rules.needs_checkpoint),
        ActionSpec(
            "show_python",
            "Load in Python…",
            "Ctrl+Shift+P",
            f"Show code that loads {_CHOSEN}.",
            rule=rules.needs_checkpoint,
        ),
        ActionSpec(
            "reveal", "Show files", "Ctrl+Shift+R", f"Show the files of {_CHOSEN}.", rule=rules.needs_checkpoint
        ),
        ActionSpec("delete", "Delete…", "Ctrl+Delete", f"Delete {_CHOSEN}.", rule=rules.needs_checkpoint),
    ),
    "&View": (
        ActionSpec(
            "present",
            "Present",
            "F11",
            "Show this run on a whole screen, or leave that.",
            "screen",
            rules.needs_something_to_present,
        ),
        ActionSpec(
            "afresh", "Start afresh", "F5", "End this run, and start a new one like it.", rule=rules.needs_settings
        ),
        ActionSpec(
            "training_view",
            "Training environment",
            "Ctrl+U",
            "Always show the environment that is training, and never play the newest policy beside it.",
            checkable=True,
        ),
        SEPARATOR,
        ActionSpec("by_time", "Time on x", "Ctrl+T", "Plot against time, not steps.", "", rules.needs_charts, True),
        ActionSpec(
            "log_scale", "Log scale", "Ctrl+L", "Give every chart a logarithmic y axis.", "", rules.needs_charts, True
        ),
        ActionSpec("smoother", "More smoothing", "Ctrl+Up", "Lengthen the running mean.", rule=rules.needs_charts),
        ActionSpec("rougher", "Less smoothing", "Ctrl+Down", "Shorten the running mean.", rule=rules.needs_charts),
        ActionSpec("zoom_in", "Zoom in", "Ctrl+=", "Show half as many steps.", rule=rules.needs_charts),
        ActionSpec("zoom_out", "Zoom out", "Ctrl+-", "Show twice as many steps.", rule=rules.needs_charts),
        ActionSpec("pan_left", "Earlier", "Alt+Left", "Move the charts to earlier steps.", rule=rules.needs_charts),
        ActionSpec("pan_right", "Later", "Alt+Right", "Move the charts to later steps.", rule=rules.needs_charts),
        ActionSpec(
            "reset_zoom",
            "Reset zoom",
            "Ctrl+0",
            "Show the whole run. Scroll on a chart to zoom (with Ctrl on the small ones), and drag to pan.",
            "fit",
            rules.needs_charts,
        ),
        ActionSpec(
            "filter", "Filter charts", "Ctrl+Shift+F", "Show only the charts with some word.", rule=rules.needs_charts
        ),
        SEPARATOR,
        ActionSpec("theme", "Switch theme", "Ctrl+D", "Change between light and dark.", "contrast"),
    ),
    "&Help": (ActionSpec("about", "About Reins", "F1", "Show the version, and where runs are kept."),),
}
SPECS = {spec.name: spec for specs in MENUS.values() for spec in specs if spec}
ROW_ACTIONS = ("label", "points", "reveal_run", "stop_chosen", "trash")
TEACHING_ACTIONS = ("discard", "export_episodes", "reuse")
PRESENTER_ACTIONS = ("takeover", "pause", "present", "afresh", "pad", "theme", "max", "real", "slow")
CHECKPOINT_BUTTONS = ("watch", "resume", "branch", "test")
CHECKPOINT_ACTIONS = tuple(spec.name for spec in MENUS["&Checkpoints"] if spec)
