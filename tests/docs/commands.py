"""Introspection of the `stream-pca` command, and splitting of shell blocks."""

from functools import cache

from typer.main import get_command

from stream_pca.cli.app import app


@cache
def get_commands():
    """Return each Click command by its full name, such as "tokens create"."""
    commands = {}
    for name, command in get_command(app).commands.items():
        subcommands = getattr(command, "commands", {"": command})
        commands |= {f"{name} {key}".strip(): each for key, each in subcommands.items()}
    return commands


def find_command_name(words):
    """Return the name of the command with which `words` start, or None."""
    return next(
        (" ".join(words[:n]) for n in (2, 1) if " ".join(words[:n]) in get_commands()), None
    )


def list_options(name):
    """Return the spellings of each option of a command, with the primary one first."""
    parameters = get_commands()[name].params
    return [each.opts for each in parameters if each.param_type_name == "option"]


def list_unknown_options(words):
    """Return the options in `words`, which start with a command's name, that it does not accept."""
    known = {"--help"}.union(*list_options(find_command_name(words)))
    return [word for word in words if word.startswith("--") and word not in known]


def split_commands(code):
    """Return the commands of a shell block, with continuation lines joined."""
    lines = map(str.strip, code.replace("\\\n", " ").splitlines())
    return [line for line in lines if line and not line.startswith("#")]
