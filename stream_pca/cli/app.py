"""The table of commands. Their names are released."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from stream_pca.cli import (
    access,
    alerts,
    attendance,
    demo,
    evaluate,
    export,
    gallery,
    model,
    non_faces,
    receivers,
    recognition,
    search,
    sightings,
    sources,
    store,
    strangers,
    undo,
)
from stream_pca.cli.context import SHARED_OPTIONS_WITH_VALUE, create_callback

COMMANDS_BY_PANEL: dict[str, dict[str, Any]] = {
    "Recognize": {
        "demo": demo.run_demo,
        "run": recognition.watch_sources,
        "identify": recognition.identify_photos,
        "verify": recognition.verify_photos,
        "serve": recognition.serve_page,
        "test-alerts": alerts.send_test_alerts,
    },
    "People": {
        "enroll": gallery.enroll_people,
        "people": gallery.list_people,
        "faces": gallery.list_faces,
        "remove-face": gallery.remove_face,
        "rename": gallery.rename_person,
        "merge": gallery.merge_people,
        "export": export.export_person,
        "forget": gallery.forget_person,
    },
    "Sightings": {
        "sightings": sightings.list_sightings,
        "attendance": attendance.show_attendance,
        "search": search.search_photo,
        "earlier-sightings": search.list_earlier_sightings,
        "strangers": strangers.list_strangers,
        "name": strangers.assign_name,
        "correct": strangers.correct_sighting,
        "dismiss": strangers.dismiss_sightings,
        "undo-name": undo.undo_naming,
        "undo-dismiss": undo.undo_dismissal,
        "non-faces": non_faces.list_non_faces,
        "undo-non-face": non_faces.undo_non_face,
    },
    "Model": {
        "learn": model.learn_faces,
        "rebuild": model.rebuild_model,
        "drift": model.show_drift,
        "report": model.create_report,
        "evaluate": evaluate.evaluate_accuracy,
    },
    "Access": {"audit": access.list_audit_entries},
    "Store": {
        "status": store.show_status,
        "backup": store.back_up_store,
        "restore": store.restore_store,
    },
}

TOKEN_COMMANDS: dict[str, Any] = {
    "create": access.create_token,
    "list": access.list_tokens,
    "revoke": access.revoke_token,
}

SOURCE_COMMANDS: dict[str, Any] = {
    "list": sources.list_sources,
    "add": sources.add_source,
    "edit": sources.edit_source,
    "remove": sources.remove_source,
    "test": sources.preview_source,
}

RECEIVER_COMMANDS: dict[str, Any] = {
    "list": receivers.list_receivers,
    "add": receivers.add_receiver,
    "remove": receivers.remove_receiver,
}

PIPELINE_COMMANDS = {"enroll", "learn", "identify", "verify", "run", "serve", "rebuild", "evaluate"}
"""The commands that process images. Only their help lists the pipeline options."""


def _hide_python_types(parameters: list[Any]) -> list[Any]:
    """Keep Typer from printing annotations such as <bool> and <list[Path]> in the help."""
    for parameter in parameters:
        if parameter.param_type_name == "argument":
            parameter.display_type_rich = lambda ctx: None
        elif parameter.is_flag:
            parameter.metavar = ""
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_python_types(super().get_params(ctx))


class _CommandGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_python_types(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Move the command name to the front, so that options such as --data may precede it."""
        index = 0
        while index < len(args) and args[index].startswith("--"):
            index += 2 if args[index] in SHARED_OPTIONS_WITH_VALUE else 1
        if index < len(args) and args[index] in self.commands and "--version" not in args[:index]:
            args = [args[index], *args[:index], *args[index + 1 :]]
        return super().parse_args(ctx, args)


app = typer.Typer(
    cls=_CommandGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they print local variables, which may contain a password
    context_settings={"help_option_names": ["--help", "-h"]},
)

for panel, commands in COMMANDS_BY_PANEL.items():
    for name, function in commands.items():
        callback = create_callback(function, show_pipeline_options=name in PIPELINE_COMMANDS)
        app.command(name, cls=_Command, rich_help_panel=panel)(callback)

for group_name, panel, commands, description in (
    ("sources", "Recognize", SOURCE_COMMANDS, "List, add, edit, test and remove cameras."),
    ("receivers", "Recognize", RECEIVER_COMMANDS, "List, add and remove alert receivers."),
    ("tokens", "Access", TOKEN_COMMANDS, "Create, list and revoke tokens for the API."),
):
    help_text = f"{description}\n\nExample: stream-pca {group_name} list"
    group = typer.Typer(cls=_CommandGroup, no_args_is_help=True, help=help_text)
    for name, function in commands.items():
        group.command(name, cls=_Command)(create_callback(function, show_pipeline_options=False))
    app.add_typer(group, name=group_name, rich_help_panel=panel)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print("stream-pca", version("stream-pca"))
        raise typer.Exit


@app.callback()
def _declare_global_options(
    show_version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Name the people on your cameras, and say "stranger" for the rest.

    Start with: stream-pca demo
    """
