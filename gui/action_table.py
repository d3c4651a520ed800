"""Declare every action of the main window once, in the order of the menus."""

import sys
from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from ..core.runs.status import Pace, State
from .actions import disable_rules as rules
from .actions import teaching as teach
from .actions.about_and_desktop_shortcuts import offer_shortcuts, show_about
from .actions.checkpoints import CheckpointActions, change_settings, go_on
from .actions.connect import ask_for_machine, disconnect
from .actions.findings import confirm_force_stop, copy_report, find_cure, make_it_faster
from .actions.manual import SHORTCUTS, show_manual
from .actions.open import OpenActions
from .actions.playback import PlaybackActions
from .actions.run_list import RunListActions
from .actions.spec import ActionSpec, Alternative, Menus, Place
from .dialogs.file_pickers import pick_folder
from .models.live_view_source import LiveView
from .models.run_controller import PACE_TITLES, RunController
from .models.workspace import Workspace
from .page_stack import Pages
from .theme import Theme
from .windows.window_manager import WindowManager

# Phrases that several help texts share.
_PRESENT_KEY = "Ctrl+Alt+P" if sys.platform == "darwin" else "F11"  # macOS keeps F11 for Show Desktop
_CHOSEN = "the selected checkpoint, or else the newest"
_RUNS = "the selected runs, or else those that are compared"


def action_table(
    window: QWidget,
    workspace: Workspace,
    theme: Theme,
    pages: Pages,
    view: LiveView,
    windows: WindowManager,
    open_actions: OpenActions,
    playback: PlaybackActions,
    run_list: RunListActions,
) -> Menus:
    """Return the actions, grouped by menu and section.

    The arguments are the parts of the main window that the handlers work on.
    """

    def steer(method: Callable[[RunController], None]) -> Callable[[], None]:
        """Return a handler that calls `method` on the controller of the shown run, if it has one."""
        return lambda: method(workspace.live) if workspace.live else None

    def on_checkpoint(method: Callable[[CheckpointActions], object]) -> Callable[[], None]:
        """Return a handler that applies `method` to the selected checkpoint, or else to the newest."""

        def handler() -> None:
            if workspace.shown and pages.checkpoint:
                method(CheckpointActions(window, workspace, workspace.shown, pages.checkpoint))

        return handler

    def pause_or_go_on() -> None:
        if workspace.live or windows.front_window is window:  # a visitor's stray key must open no form
            go_on(window, workspace)

    def pace(value: Pace, key: str, help_text: str, rule: rules.Rule) -> ActionSpec:
        """Declare the checkable action that sets one pace of training."""
        return ActionSpec(
            value.value,
            PACE_TITLES[value],
            key,
            help_text,
            steer(lambda live: live.set_pace(value)),
            rule=rule,
            checked=lambda: value is (workspace.live.pace if workspace.live else Pace.MAX),
            places=Place.PRESENTER,
        )

    # fmt: off
    menus: Menus = {
        "&File": [[
            ActionSpec("new", "New run…", "Ctrl+N", "Train on any environment, with your own settings.",
                       open_actions.new_run, rule=rules.not_while_starting, icon="plus", places=Place.TOOLBAR),
            ActionSpec("new_like", "New run like this…", "Ctrl+Shift+G",
                       "Open the form with this run's settings. It trains with your present code.",
                       lambda: open_actions.new_run_like(run_list.chosen[0]), rule=rules.needs_one_own_run,
                       places=Place.RUN_LIST),
            ActionSpec("batch", "New batch…", "Ctrl+Shift+B",
                       "Train several seeds of several settings, here or on Slurm.", open_actions.new_batch),
            ActionSpec("tune", "Tune…", "Ctrl+Shift+I",
                       "Search for better settings than this run's, and confirm them on fresh seeds.",
                       lambda: open_actions.tune(run_list.chosen, run_list.chosen_studies),
                       places=Place.RUN_LIST | Place.FINDINGS_PANEL),
            ActionSpec("open_file", "Open environment or script…", "Ctrl+Shift+O",
                       "Train on a Python file's environment, or run a training script as it is.",
                       open_actions.ask_for_file,
                       rule=rules.not_while_starting),
            ActionSpec("open_model", "Open model…", "Ctrl+M",
                       "Watch, test or continue an SB3 model.zip from elsewhere.", playback.ask_for_model),
            ActionSpec("presets", "Presets", "Ctrl+G", "Show the ready-made runs.", partial(workspace.show, None),
                       icon="grid", places=Place.TOOLBAR),
        ], [
            ActionSpec("open", "Open runs or logs…", "Ctrl+O",
                       "List every run and log below a folder: TensorBoard's too.",
                       lambda: pick_folder(window, "Open runs or logs", open_actions.open), icon="folder"),
            ActionSpec("save_chart", "Save chart…", "Ctrl+Shift+S",
                       "Save the large chart as you see it, as PNG or SVG.",
                       lambda: pages.save_chart(pages.charts.chart(pages.charts.large_metric)),
                       rule=rules.needs_charts),
            ActionSpec("figure", "Export figure…", "F7", "Save a chart for a paper, as PDF, SVG or PNG.",
                       lambda: run_list.export_figure(pages.compare_page.charts), rule=rules.needs_comparison,
                       places=Place.EXPORT_MENU),
            ActionSpec("points", "Export points…", "F8", f"Save a CSV of every point of {_RUNS}.",
                       run_list.export_points, rule=rules.needs_chosen, places=Place.RUN_LIST | Place.EXPORT_MENU),
            ActionSpec("scores", "Export scores…", "Shift+F8", "Save the final scores and settings as CSV.",
                       run_list.export_scores, rule=rules.needs_comparison, places=Place.EXPORT_MENU),
            ActionSpec("export_report", "Export report…", "Ctrl+F8", f"Save one web page on {_RUNS}.",
                       run_list.export_report, rule=rules.needs_chosen, places=Place.RUN_LIST | Place.EXPORT_MENU),
            ActionSpec("reveal_run", "Show run folder", "Ctrl+R", "Show this run's files.", run_list.reveal,
                       rule=rules.needs_chosen, places=Place.RUN_LIST),
        ], [
            ActionSpec("connect", "Connect…", "Ctrl+Shift+M", "List and steer the runs of another machine, over SSH.",
                       partial(ask_for_machine, window, workspace)),
            ActionSpec("disconnect", "Disconnect", "Ctrl+Shift+W",
                       "Take the chosen machine off the list. Its runs go on.",
                       lambda: disconnect(workspace, run_list.chosen_machine), rule=rules.needs_machine,
                       places=Place.RUN_LIST, order=1),
        ], [
            ActionSpec("notifications", "Notifications…", "F9",
                       "Choose how you are told that a run has ended or stalled.", run_list.edit_notifications),
            ActionSpec("shortcut", "Desktop shortcut…", "Shift+F9",
                       "Put Reins in the application menu and on the desktop.",
                       partial(offer_shortcuts, window, workspace)),
            ActionSpec("quit", "Quit", "Ctrl+Q", "Close Reins.", window.close),
        ]],
        "&List": [[
            ActionSpec("find", "Search", "Ctrl+F", "Find runs by name, tag, note or state.", run_list.find),
            ActionSpec("overlay", "Compare", "F6", "Show the ticked runs on the same charts.",
                       lambda: workspace.compare(workspace.comparison.ticked), rule=rules.needs_ticks,
                       icon="compare", places=Place.TICK_BUTTON,
                       alternatives=[Alternative(lambda context: context.ticked, "Compare {context.ticked:,}",
                                                 "compare")]),
            ActionSpec("tick_all", "Tick all", "Ctrl+Shift+A", "Tick every run that the search leaves.",
                       run_list.tick_all, rule=lambda context: None if context.listed else "No run is listed."),
            ActionSpec("untick", "Untick", "Ctrl+Shift+X", "Untick every run.", run_list.untick,
                       rule=rules.needs_ticks, places=Place.TICK_BUTTON),
        ], [
            ActionSpec("label", "Rename, tag or recolour…", "Shift+F2", f"Label {_RUNS}.", run_list.edit_labels,
                       rule=rules.needs_chosen, order=-1, places=Place.RUN_LIST),
            ActionSpec("stop_chosen", "Stop…", "Shift+F6", f"Stop and save {_RUNS}.", run_list.stop_chosen,
                       rule=rules.needs_chosen_alive, places=Place.RUN_LIST),
            ActionSpec("trash", "Move to the trash…", "Ctrl+Shift+Delete", f"Remove {_RUNS}.", run_list.trash,
                       rule=rules.needs_chosen_ended, places=Place.RUN_LIST),
        ]],
        "&Run": [[
            ActionSpec("pause", "Pause", "P", "Hold training where it is, or let it go on.",
                       pause_or_go_on, rule=rules.needs_next_step, icon="pause",
                       is_primary=True, alternatives=[
                           Alternative(lambda context: context.live and context.live.paused, "Resume", "play"),
                           Alternative(lambda context: context.ended_as is State.FINISHED, "Train longer…", "resume",
                                       help="Give this run more steps."),
                           Alternative(lambda context: context.ended_as, "Resume", "play",
                                       help="Go on from the newest checkpoint, with the same settings.")],
                       places=Place.TOOLBAR | Place.PRESENTER),
            ActionSpec("step", "Step", ".", "Take one step while paused.", steer(RunController.single_step),
                       rule=rules.needs_pause, icon="step", repeats=True, places=Place.TOOLBAR),
            ActionSpec("stop", "Stop", "Ctrl+.", "End the run and save the model.", steer(RunController.stop),
                       rule=rules.needs_run_to_stop, icon="stop", places=Place.TOOLBAR),
            ActionSpec("force_stop", "Force stop…", "Ctrl+Shift+K",
                       "End the run's processes, after saving the model if it can be reached.",
                       steer(partial(confirm_force_stop, window)), rule=rules.needs_own_process),
            ActionSpec("cure", "Find a cure…", "Ctrl+Shift+D",
                       "Train a few changes of the settings briefly, and see which of them help.",
                       partial(find_cure, window, workspace), rule=rules.needs_shown_run, places=Place.FINDINGS_PANEL),
            ActionSpec("faster", "Make it faster…", "Shift+F4",
                       "Time more environments, processes and threads on this machine, and train with the fastest.",
                       partial(make_it_faster, window, workspace), rule=rules.needs_settings_to_time,
                       places=Place.TIME_PANEL),
            ActionSpec("where", "Where is it now?", "Ctrl+I", "Show the line that each thread is at.",
                       steer(RunController.request_stacks), rule=rules.needs_connection, places=Place.FINDINGS_PANEL),
            ActionSpec("report", "Copy report", "Ctrl+Shift+C", "Copy a bug report, in Markdown.",
                       partial(copy_report, workspace), rule=rules.needs_shown_run, places=Place.FINDINGS_PANEL),
        ], [
            ActionSpec("checkpoint", "Checkpoint", "Ctrl+S", "Save the model now, and keep it.",
                       steer(RunController.save_checkpoint), rule=rules.needs_model, icon="flag", places=Place.TOOLBAR),
            ActionSpec("settings", "Settings…", "Ctrl+,", "Change the learning rate, the budget and more.",
                       steer(partial(change_settings, window)), rule=rules.needs_model, icon="sliders", order=1,
                       places=Place.TOOLBAR),
            ActionSpec("evaluate", "Evaluate", "Ctrl+E", "Score the agent now.", steer(RunController.evaluate),
                       rule=rules.needs_evaluation, icon="target", places=Place.TOOLBAR),
        ], [
            pace(Pace.MAX, "Ctrl+1", "Train as fast as possible.", rules.needs_agent),
            pace(Pace.REAL, "Ctrl+2", "Step at the environment's own rate.", rules.needs_live_run),
            pace(Pace.SLOW, "Ctrl+3", "Step at a quarter of real time.", rules.needs_live_run),
        ]],
        "&Teach": [[
            ActionSpec("takeover", "Take over", "T", "Drive the training environment, or hand it back.",
                       steer(lambda live: teach.toggle_takeover(windows.front_window, workspace, live)),
                       rule=rules.needs_free_keys, icon="keyboard",
                       alternatives=[Alternative(lambda context: context.live and context.live.driving,
                                                 "Hand back", "keyboard", "Esc")],
                       places=Place.TOOLBAR | Place.PRESENTER),
            ActionSpec("controller", "Let the controller drive", "Ctrl+Shift+J",
                       "Have the function in teach.controller drive some episodes, for the agent to learn from.",
                       steer(RunController.toggle_controller), rule=rules.needs_controller,
                       alternatives=[Alternative(
                           lambda context: context.live and context.live.model.status.controller_driving,
                           "Stop the controller")]),
            ActionSpec("learn", "Learn from me", "Ctrl+Shift+L", "Imitate you, until it does as well.",
                       steer(lambda live: live.change({"teach.enabled": not live.model.config.teach.enabled})),
                       rule=rules.needs_model,
                       checked=lambda: not workspace.shown or workspace.shown.config.teach.enabled),
            ActionSpec("keys", "Keys…", "Ctrl+K", "Name this environment's actions, and choose their keys.",
                       steer(partial(teach.edit_run_keys, window, workspace)),
                       rule=lambda context: rules.needs_keys(context) or rules.needs_agent(context)),
            ActionSpec("pad", "Key pad", "Ctrl+J", "A small window on top that holds the keys.", windows.toggle_pad,
                       checked=lambda: windows.pad in windows.open_windows, places=Place.PRESENTER),
            ActionSpec("by_hand", "Play by hand…", "Ctrl+Shift+H", "Play any environment, with no training.",
                       playback.play_by_hand),
        ], [
            ActionSpec("discard", "Throw away", "Ctrl+Backspace",
                       "Stop learning from the selected episode, or else the newest; or bring it back.",
                       lambda: teach.toggle_discarded(workspace, pages.demonstration), rule=rules.needs_demonstration,
                       alternatives=[Alternative(
                           lambda context: context.demonstration and context.demonstration.is_discarded, "Bring back")],
                       places=Place.TEACHING_PANEL),
            ActionSpec("export_episodes", "Export…", "Ctrl+Shift+E", "Save your episodes as .npz.",
                       partial(teach.export_demonstrations, window, workspace), rule=rules.needs_demonstration,
                       places=Place.TEACHING_PANEL),
            ActionSpec("reuse", "New run with these", "Ctrl+Shift+N",
                       "Start again with these settings, and learn from your episodes at once.",
                       partial(teach.start_from_demonstrations, workspace),
                       rule=lambda context: rules.needs_demonstration(context) or rules.needs_settings(context),
                       places=Place.TEACHING_PANEL),
        ]],
        "&Checkpoints": [[
            ActionSpec("play", "Play the agent", "Shift+P", f"Play {_CHOSEN}, in the environment's view.",
                       lambda: playback.toggle_playing(view, pages.run_page.checkpoints.selected),
                       rule=rules.needs_agent_to_play,
                       alternatives=[Alternative(lambda context: context.ended_as and view.is_active,
                                                 "Stop playing")],
                       places=Place.ENV_PANEL | Place.PRESENTER),
            ActionSpec("watch", "Watch", "Ctrl+Y", f"Play {_CHOSEN}, in a window of its own.",
                       lambda: playback.watch(pages.checkpoint), rule=rules.needs_playback,
                       places=Place.CHECKPOINT_BUTTON),
            ActionSpec("resume", "Resume with changes…", "Ctrl+Return",
                       f"Let this run go on from {_CHOSEN}, with other settings if you like.",
                       on_checkpoint(CheckpointActions.resume), rule=rules.needs_ended_run, icon="resume",
                       places=Place.CHECKPOINT_BUTTON),
            ActionSpec("branch", "Branch…", "Ctrl+B", f"Start a new run from {_CHOSEN}.",
                       on_checkpoint(CheckpointActions.branch), rule=rules.needs_checkpoint,
                       places=Place.CHECKPOINT_BUTTON),
            ActionSpec("test", "Test…", "Ctrl+Shift+T", f"Score {_CHOSEN}, on fresh seeds.",
                       on_checkpoint(CheckpointActions.test), rule=rules.needs_checkpoint,
                       places=Place.CHECKPOINT_BUTTON),
            ActionSpec("compare", "Before and after", "Ctrl+Shift+Y", f"Play the first policy beside {_CHOSEN}.",
                       lambda: playback.watch(pages.checkpoint, beside_first_policy=True),
                       rule=rules.needs_two_environments, places=Place.CHECKPOINT_MORE),
        ], [
            ActionSpec("name", "Name…", "F2", f"Name {_CHOSEN}, and keep it.", on_checkpoint(CheckpointActions.name),
                       rule=rules.needs_checkpoint, places=Place.CHECKPOINT_MORE),
            ActionSpec("export_onnx", "Export as ONNX…", "Ctrl+Shift+U", f"Save {_CHOSEN}, for use without torch.",
                       on_checkpoint(CheckpointActions.export), rule=rules.needs_checkpoint,
                       places=Place.CHECKPOINT_MORE),
            ActionSpec("show_python", "Load in Python…", "Ctrl+Shift+P", f"Show code that loads {_CHOSEN}.",
                       on_checkpoint(CheckpointActions.show_python), rule=rules.needs_checkpoint,
                       places=Place.CHECKPOINT_MORE),
            ActionSpec("reveal", "Show files", "Ctrl+Shift+R", f"Show the files of {_CHOSEN}.",
                       on_checkpoint(CheckpointActions.reveal), rule=rules.needs_local_checkpoint,
                       places=Place.CHECKPOINT_MORE),
            ActionSpec("download", "Download…", "Ctrl+Shift+V", f"Copy {_CHOSEN}, from another machine to this one.",
                       on_checkpoint(CheckpointActions.download), rule=rules.needs_remote_checkpoint,
                       places=Place.CHECKPOINT_MORE),
            ActionSpec("delete", "Delete…", "Ctrl+Delete", f"Delete {_CHOSEN}.",
                       on_checkpoint(CheckpointActions.delete), rule=rules.needs_checkpoint,
                       places=Place.CHECKPOINT_MORE),
        ]],
        "&View": [[
            ActionSpec("present", "Present", _PRESENT_KEY, "Show this run on a whole screen, or leave that.",
                       windows.toggle_presenter, rule=rules.needs_something_to_present, icon="screen",
                       places=Place.PRESENTER | Place.TOOLBAR_END),
            ActionSpec("episodes", "Episodes", "F3", "Go through an episode step by step, or show the overview.",
                       lambda: pages.run_page.toggle_tab(pages.run_page.episodes), rule=rules.needs_shown_run),
            ActionSpec("diagnosis", "Diagnosis", "F4", "Show the findings and the run's statistics, or the overview.",
                       lambda: pages.run_page.toggle_tab(pages.run_page.diagnosis), rule=rules.needs_shown_run),
            ActionSpec("afresh", "Start afresh", "F5", "End this run, and start a new one like it.",
                       windows.start_afresh, rule=rules.needs_settings, places=Place.PRESENTER),
            ActionSpec("training_view", "Training environment", "Ctrl+U",
                       "Always show the environment that is training, and never play the newest policy beside it.",
                       view.toggle_preference, checked=lambda: view.prefers_training),
        ], [
            ActionSpec("by_time", "Time on x", "Ctrl+T", "Plot against time, not steps.",
                       lambda: pages.charts.set_by_time(not pages.charts.by_time), rule=rules.needs_charts,
                       checked=lambda: pages.shows_charts and pages.charts.by_time, places=Place.CHART_TOOLS),
            ActionSpec("log_scale", "Log scale", "Ctrl+L", "Give every chart a logarithmic y axis.",
                       lambda: pages.charts.set_log_scale(not pages.charts.log_scale), rule=rules.needs_charts,
                       checked=lambda: pages.shows_charts and pages.charts.log_scale),
            ActionSpec("smoother", "More smoothing", "Ctrl+Up", "Lengthen the running mean.",
                       lambda: pages.charts.change_smoothing(1), rule=rules.needs_charts),
            ActionSpec("rougher", "Less smoothing", "Ctrl+Down", "Shorten the running mean.",
                       lambda: pages.charts.change_smoothing(-1), rule=rules.needs_charts),
            ActionSpec("zoom_in", "Zoom in", "Ctrl+=", "Show half as many steps.",
                       lambda: pages.charts.move_view(0.5, 0), rule=rules.needs_charts),
            ActionSpec("zoom_out", "Zoom out", "Ctrl+-", "Show twice as many steps.",
                       lambda: pages.charts.move_view(2, 0), rule=rules.needs_charts),
            ActionSpec("pan_left", "Earlier", "Alt+Left", "Move the charts to earlier steps.",
                       lambda: pages.charts.move_view(1, -0.25), rule=rules.needs_charts),
            ActionSpec("pan_right", "Later", "Alt+Right", "Move the charts to later steps.",
                       lambda: pages.charts.move_view(1, 0.25), rule=rules.needs_charts),
            ActionSpec("reset_zoom", "Reset zoom", "Ctrl+0",
                       "Show the whole run. Scroll on a chart to zoom (with Ctrl on the small ones), and drag to pan.",
                       lambda: pages.charts.reset_zoom(), rule=rules.needs_charts, icon="fit", icon_only=True,
                       places=Place.CHART_TOOLS),
            ActionSpec("filter", "Filter charts", "Ctrl+Shift+F", "Show only the charts with some word.",
                       lambda: pages.charts.filter.setFocus(), rule=rules.needs_charts),
        ], [
            ActionSpec("theme", "Switch theme", "Ctrl+D", "Change between light and dark.", theme.toggle,
                       icon="contrast", icon_only=True, places=Place.PRESENTER | Place.TOOLBAR_END),
        ]],
        "&Help": [[
            ActionSpec("manual", "Manual", "F1", "Read how Reins works. It needs no network.",
                       lambda: show_manual(window, menus)),
            ActionSpec("shortcuts", SHORTCUTS, "Ctrl+F1", "List every key of this window.",
                       lambda: show_manual(window, menus, SHORTCUTS)),
            ActionSpec("about", "About Reins", "Shift+F1", "Show the version, and where runs are kept.",
                       partial(show_about, window)),
        ]],
    }
    # fmt: on
    return menus
