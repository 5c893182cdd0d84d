"""What the rest of the system needs to know about an embedder, as data."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Literal, Protocol, Self, TypeAlias, get_args

from stream_pca.errors import UsageError

if TYPE_CHECKING:  # imports NumPy, which the quick commands avoid
    from stream_pca.records.images import Vectors

AlignmentKind: TypeAlias = Literal["arcface", "mean_face"]
IndexKind: TypeAlias = Literal["projected", "hamming"]


class PretrainedMoments(Protocol):
    """The mean and the truncated covariance of embeddings from outside the store."""

    mean: Vectors
    variances: Vectors
    total_variance: float
    sample_count: int

    @property
    def components(self) -> Vectors:
        """(rank, dimension), with orthonormal rows."""


@dataclass(frozen=True)
class ImpostorMoments:
    """A summary of the cosine scores between different people."""

    mean: float
    std: float
    """The standard deviation divided by 1 - `mean`, which a common offset does not change."""


@dataclass(frozen=True, kw_only=True)
class CalibrationProfile:
    """The score distribution of an embedder, as known before a store contains any face.

    Impostor scores are modeled with an exponential tail. Locations, scales and margins are in
    Fisher-transformed units, atanh(cosine).
    """

    tail_origin: str
    """The origin of `tail_scale` in plain words. It is shown in `Calibration.rests_on`."""
    tail_scale: float
    """The score increase over which the impostor survival function falls by a factor of e."""
    initial_tail_scale: float
    """The scale for an unknown camera. A growing gallery can lower it to `tail_scale`."""
    max_tail_scale: float = math.inf
    """A wider spread is attributed to several cameras, which the cohort scores account for."""
    impostor_location: float
    """The tail location of an unrelated impostor against one identity."""
    same_camera_location: float
    """The tail location of an impostor who shares the camera of an identity's only photo."""
    small_gallery_margin: float
    """Added to both locations, scaled by 4 / (3 + gallery size)."""
    same_identity_threshold: float
    """The cosine above which two faces are treated as one identity."""
    reference_moments: ImpostorMoments | None = None
    """The embedder's scores on synthetic faces. A store measures them for `NEURAL_PROFILE`, and
    raises every threshold by what they exceed those of a typical ArcFace-style network."""

    whitening_regularization: float = 1.0
    """The ridge term of whitening, as a multiple of the mean variance of a coordinate."""
    shrinkage_pseudocount: float = 0.0
    """The PCA mean and variances are scaled by weight / (weight + shrinkage_pseudocount), since
    a few faces would define the components themselves. `math.inf` disables whitening."""
    whitening_discount: float = 0.0
    """The fraction of `same_camera_location` and `small_gallery_margin` that full whitening
    removes, for embeddings whose scores all fall with whitening."""
    pretrained_moments: PretrainedMoments | None = None
    """The moments from which PCA starts. The subspace then describes faces in general, so excess
    whitened energy marks an outlier. Only the gradient embedder has them."""
    clamp_to_pretrained: bool = False
    """Whitening may deviate only by a bounded amount from `pretrained_moments`."""
    block_size: int = 0
    """The length of a cell's descriptor, for `Whitener.block_size`. Requires
    `clamp_to_pretrained`."""
    ignores_brightness: bool = False
    """The mean of each embedding's coordinates is removed before comparison."""


SFACE_THRESHOLD, SFACE_FALSE_MATCH_RATE = 0.363, 1e-3
"""SFace's published cosine threshold, and the fraction of impostors assumed to exceed it.

With 128 dimensions SFace is among the smallest ArcFace-style models, and impostor scores rise as
the dimension falls. Its tail is therefore conservative for the larger models.
"""

_SFACE_TAIL_SCALE = math.atanh(SFACE_THRESHOLD) / -math.log(SFACE_FALSE_MATCH_RATE)

NEURAL_PROFILE = CalibrationProfile(
    tail_origin="the published threshold of SFace",
    tail_scale=_SFACE_TAIL_SCALE,
    initial_tail_scale=_SFACE_TAIL_SCALE,
    max_tail_scale=1.25 * _SFACE_TAIL_SCALE,
    impostor_location=0.0,
    same_camera_location=0.37,
    small_gallery_margin=0.02,
    same_identity_threshold=0.65,
    # Training has whitened a network's output better than the faces of one store can.
    shrinkage_pseudocount=math.inf,
)

PRECROPPED_NEURAL_PROFILE = replace(
    NEURAL_PROFILE,
    initial_tail_scale=0.085,
    max_tail_scale=math.inf,
    small_gallery_margin=1.1,
    same_identity_threshold=0.9,
)


@dataclass(frozen=True)
class EmbedderSpec:
    """The properties of an embedder. The defaults suit an ArcFace-style network.

    Parameters
    ----------
    fingerprint : str
        Identifies the embedding space. It must change whenever the embedding of a chip does.
    dimension : int
        The length of an embedding.
    alignment : {"arcface", "mean_face"}, default="arcface"
        "arcface" maps five landmarks to the ArcFace template by a similarity transform.
        "mean_face" warps them onto the pretrained mean face.
    calibration_profile : CalibrationProfile, default=NEURAL_PROFILE
        The score distribution for detected and aligned faces.
    precropped_profile : CalibrationProfile, default=PRECROPPED_NEURAL_PROFILE
        The distribution for precropped images, which have any framing and may not be faces.
    aligns_precropped : bool, default=False
        Whether a precropped image that shows a face is warped onto the mean face.
    discounts_repeats : bool, default=True
        Whether repeated sightings of one identity get a lower PCA training weight. Otherwise
        every image counts equally, as in the textbook eigenface method.
    is_image : bool, default=False
        Whether an embedding is a flattened gray image, so that components can be displayed.
    index_kind : {"projected", "hamming"}, default="projected"
        The index that selects the shortlist in a large gallery. "projected" searches projections
        on the subspace. "hamming" compares binary codes of all coordinates, for embeddings in
        which whitening leaves much of an identity outside the subspace.

    Raises
    ------
    UsageError
        If `fingerprint`, `dimension`, `alignment`, `index_kind` or a profile is invalid.
    """

    fingerprint: str
    dimension: int
    alignment: AlignmentKind = "arcface"
    calibration_profile: CalibrationProfile = NEURAL_PROFILE
    precropped_profile: CalibrationProfile = PRECROPPED_NEURAL_PROFILE
    aligns_precropped: bool = False
    discounts_repeats: bool = True
    is_image: bool = False
    index_kind: IndexKind = "projected"

    def __post_init__(self) -> None:
        fingerprint = self.fingerprint
        if not (isinstance(fingerprint, str) and fingerprint and fingerprint.isprintable()):
            raise UsageError(f"fingerprint must be non-empty printable text, got {fingerprint!r}")
        if not isinstance(self.dimension, Integral) or self.dimension < 2:
            raise UsageError(f"dimension must be an integer >= 2, got {self.dimension!r}")
        if self.alignment not in (kinds := get_args(AlignmentKind)):
            raise UsageError(f"alignment must be one of {kinds}, got {self.alignment!r}")
        if self.index_kind not in (kinds := get_args(IndexKind)):
            raise UsageError(f"index_kind must be one of {kinds}, got {self.index_kind!r}")
        for name in ("calibration_profile", "precropped_profile"):
            if not isinstance(profile := getattr(self, name), CalibrationProfile):
                raise UsageError(f"{name} must be a CalibrationProfile, got {profile!r}")

    def adapt_to_input(self, *, precropped: bool) -> Self:
        """Return the spec that is in effect for a pipeline with or without face detection."""
        if not precropped:
            return self
        return replace(self, calibration_profile=self.precropped_profile, discounts_repeats=False)
