"""The JSON of the command `evaluate`. `evaluation` is a higher layer, so `cli` converts to it."""

from stream_pca.schemas.base import OutputSchema
from stream_pca.schemas.command_results import FileDiagnosticOutput


class RateOutput(OutputSchema):
    """`count` of `total`, with the 95% confidence interval from `low` to `high`."""

    value: float
    low: float
    high: float
    count: int
    total: int


class AccuracyOutput(OutputSchema):
    rank1: RateOutput
    dir: RateOutput
    named: RateOutput
    misnamed: RateOutput
    fpir: RateOutput
    missed: RateOutput


class ValidationOutput(AccuracyOutput):
    components: int


class SweepOutput(OutputSchema):
    people: int
    validation: list[ValidationOutput]
    best: int
    test: AccuracyOutput


class EvaluationOutput(AccuracyOutput):
    features: str
    cropped: bool
    components: int
    people: int
    enrolled: int
    strangers: int
    sweep: SweepOutput | None
    problems: list[FileDiagnosticOutput]
    hints: list[FileDiagnosticOutput]
    seed: int
