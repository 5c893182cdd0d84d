"""What all commands share: the store and pipeline options, and the exit codes of errors."""

import inspect
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, cached_property, partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from stream_pca.cli import suspend_garbage_collection
from stream_pca.cli.output import Output
from stream_pca.cores import count_usable_cores
from stream_pca.errors import StreamPCAError, UsageError
from stream_pca.records.audit import COMMAND_ACTOR, use_actor
from stream_pca.records.pipeline import FeatureChoice

if TYPE_CHECKING:
    from stream_pca.recognizer import Recognizer
    from stream_pca.settings import Settings

SHARED_OPTIONS_WITH_VALUE = ("--data", "--config", "--features", "--detector", "--embedder")

_PIPELINE_KEYWORDS = ("features", "cropped", "detector", "embedder")


@dataclass
class CommandContext:
    """The state of one invocation. The settings and the store are loaded on first use."""

    data_directory: Path | None
    config_path: Path | None
    pipeline_options: dict[str, Any]
    """Keyword arguments of `Recognizer`. An option that was not passed is None."""
    output: Output
    resources: ExitStack = field(default_factory=ExitStack)
    """Closed when the command returns."""

    @cached_property
    def settings(self) -> "Settings":
        from stream_pca.settings import Settings, load_settings

        return load_settings(self.config_path) if self.config_path else Settings()

    @cached_property
    def executor(self) -> ThreadPoolExecutor:
        executor = ThreadPoolExecutor(count_usable_cores())
        self.resources.callback(executor.shutdown, wait=False, cancel_futures=True)
        return executor

    @cached_property
    def recognizer(self) -> "Recognizer":
        with suspend_garbage_collection():
            from stream_pca.recognizer import Recognizer

        recognizer = Recognizer(
            self.data_directory,
            self.settings,
            executor=self.executor,
            progress=self.output.report_progress,
            **self.pipeline_options,
        )
        return self.resources.enter_context(recognizer)


def require_confirmation(question: str) -> None:
    """Abort unless the user confirms `question`. Raise `UsageError` if stdin is not a terminal."""
    if not sys.stdin.isatty():
        raise UsageError(f"{question} Add --yes to confirm")
    typer.confirm(question, abort=True, err=True)


def create_callback(
    function: Callable[..., None], *, show_pipeline_options: bool
) -> Callable[..., None]:
    """Convert a command function to a Typer callback that exits with 0, 1 or 2.

    Parameters
    ----------
    function : callable
        Its first parameter is a `CommandContext`, which the callback creates from the shared
        options. Its docstring is the help text.
    show_pipeline_options : bool
        Whether the help lists `--features` and the related options. They are always accepted.
    """

    @wraps(function)
    def run_command(
        *, data_directory: Path | None, config_path: Path | None, as_json: bool, **arguments: Any
    ) -> None:
        pipeline_options = {key: arguments.pop(key) or None for key in _PIPELINE_KEYWORDS}
        output = Output(as_json)
        context = CommandContext(data_directory, config_path, pipeline_options, output)
        try:
            with use_actor(COMMAND_ACTOR), output, context.resources:
                function(context, **arguments)
        except StreamPCAError as error:
            output.print_error(str(error))
            raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
        except BrokenPipeError:
            raise  # Typer exits without a message
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            output.print_error(f"{prefix}{error.strerror or error}")
        raise typer.Exit(1 if output.has_failed else 0)

    _, *parameters = inspect.signature(function).parameters.values()
    parameters += _create_shared_parameters(show_pipeline_options)
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {each.name: each.annotation for each in parameters}
    return run_command


@cache
def _create_shared_parameters(show_pipeline_options: bool) -> list[inspect.Parameter]:
    store_option = partial(Option, rich_help_panel="Store", show_default=False)
    pipeline_option = partial(
        Option,
        rich_help_panel="Features (saved by a new store)",
        hidden=not show_pipeline_options,
    )
    annotations: dict[str, Any] = {
        "data_directory": Annotated[
            Path | None,
            store_option("--data", metavar="DIRECTORY", help="The store. Or set STREAM_PCA_DATA."),
        ],
        "config_path": Annotated[
            Path | None,
            store_option(
                "--config", envvar="STREAM_PCA_CONFIG", metavar="FILE", help="Settings in YAML."
            ),
        ],
        "as_json": Annotated[bool, Option("--json", help="Print JSON, one object a line.")],
        "features": Annotated[
            FeatureChoice | None,
            pipeline_option(
                "--features",
                metavar="KIND",
                help="neural, gradients, pixels, or auto (the default): neural if available.",
            ),
        ],
        "cropped": Annotated[
            bool, pipeline_option("--cropped", help="Each image is one precropped face or object.")
        ],
        "detector": Annotated[
            Path | None,
            pipeline_option(
                "--detector", metavar="FILE|NAME", help="YuNet as ONNX, or a plugin's name."
            ),
        ],
        "embedder": Annotated[
            Path | None,
            pipeline_option(
                "--embedder",
                metavar="FILE|NAME",
                help="An ArcFace-style ONNX network, or a plugin's name.",
            ),
        ],
    }
    return [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=False if annotation.__origin__ is bool else None,
            annotation=annotation,
        )
        for name, annotation in annotations.items()
    ]
