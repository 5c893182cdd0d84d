"""The enrollment and the probes of one split."""

from stream_pca.errors import InputError
from stream_pca.evaluation.metrics import Accuracy, ProbeResult, compute_accuracy
from stream_pca.evaluation.probes import Probe, ProbeExtractor
from stream_pca.evaluation.split import Dataset, Diagnostics, Split
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.recognizer import Recognizer
from stream_pca.services.progress import iterate_with_progress


class EvaluationRun:
    """Enrolls the gallery of a split, rebuilds the model, and embeds every other file once.

    Parameters
    ----------
    recognizer : Recognizer
        Its store must be empty.
    split : Split
    diagnostics : Diagnostics
        Receives the per-file errors and warnings.

    Attributes
    ----------
    snapshot : ModelSnapshot
        The model after the rebuild.
    enrolled_count : int
    mated_probes, non_mated_probes : list of Probe

    Raises
    ------
    InputError
        If no person can be enrolled, or no mated or no non-mated probe is readable.
    """

    def __init__(self, recognizer: Recognizer, split: Split, diagnostics: Diagnostics) -> None:
        services, self._diagnostics = recognizer.services, diagnostics
        self._backend, self._progress = services.backend, services.progress
        self._training = services.training
        # People are enrolled under their indices, since a directory name may be an invalid name.
        self._people = {str(index): person for index, person in enumerate(split.gallery)}
        for enrolled_name, person in iterate_with_progress(
            self._progress, "Enrolling people", self._people.items(), len(self._people)
        ):
            for refusal in recognizer.enroll(enrolled_name, *split.gallery[person]).refused:
                if refusal.unreadable:
                    diagnostics.errors.append(refusal)
                else:
                    diagnostics.add_warning(refusal.file, f"not enrolled: {refusal.message}")
        self.enrolled_count = len(recognizer.people())
        if not self.enrolled_count:
            raise InputError(
                "no person could be enrolled: no gallery file shows a usable face. "
                "If each image is one precropped face or object, add --cropped"
            )
        recognizer.rebuild()
        self.snapshot, pipeline = services.model_loader.ensure_model_loaded()
        self._extractor = ProbeExtractor(pipeline)
        self.mated_probes = self._extract_probes(split.probes, "probes")
        self.non_mated_probes = self._extract_probes(split.strangers, "strangers")

    def measure_accuracy(self, snapshot: ModelSnapshot) -> Accuracy:
        """Match every probe against `snapshot`."""
        return compute_accuracy(
            [self._match_probe(snapshot, probe) for probe in self.mated_probes],
            [self._match_probe(snapshot, probe) for probe in self.non_mated_probes],
        )

    def fit_snapshot(self, component_count: int) -> ModelSnapshot:
        """Return the model of `rebuild --refit` at this rank, without the regression gate."""
        return self._training.fit_snapshot(component_count)

    def _extract_probes(self, dataset: Dataset, role: str) -> list[Probe]:
        people = [person for person, files in dataset.items() for _ in files]
        inputs = [media for files in dataset.values() for media in files]
        results = self._backend.map_items(self._extractor.extract_faces, inputs)
        results = iterate_with_progress(self._progress, f"Reading {role}", results, len(inputs))
        probes = []
        for person, result in zip(people, results, strict=True):
            if result.error:
                self._diagnostics.add_error(result.label, result.error)
            else:
                probes.append(Probe.from_candidates(person, result.candidates))
        if not probes:
            raise InputError(
                f"no file of the {role} is readable, for example {result.label}: {result.error}"
            )
        return probes

    def _match_probe(self, snapshot: ModelSnapshot, probe: Probe) -> ProbeResult:
        if match := probe.match_subject(snapshot.matcher):
            nearest_person = self._people.get(match.nearest_name or "")
            return ProbeResult(probe.person, nearest_person, match.score, match.accepted)
        return ProbeResult(probe.person)
