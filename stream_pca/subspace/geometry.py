"""Cumulative explained variance, principal angles, and concentration ellipses."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stream_pca.subspace.components import FactoredComponents, FloatArray, complete_basis
from stream_pca.subspace.gram import EPS64, update_eigenpairs
from stream_pca.subspace.validation import Model, fit_exact_pca, get_subspace, validate_matrix

# The variances of a complete spectrum sum to the total within this multiple of machine epsilon.
TOLERANCE_EPS = 16


@dataclass(frozen=True, eq=False)
class Ellipse:
    """The region within the Mahalanobis distance `distance` of the mean of a 2-D sample."""

    centre: FloatArray  # (2,)
    axes: FloatArray  # (2, 2) unit rows, major axis first
    variances: FloatArray  # (2,) sample variances along `axes`
    distance: float

    @property
    def radii(self) -> FloatArray:
        """The (2,) lengths of the semi-axes."""
        return self.distance * np.sqrt(self.variances)

    def outline(self, count: int = 100) -> FloatArray:
        """Return the boundary as a closed polyline of shape (count, 2)."""
        radians = np.linspace(0, 2 * np.pi, count)
        unit_circle = np.column_stack([np.cos(radians), np.sin(radians)])
        points: FloatArray = self.centre + (unit_circle * self.radii) @ self.axes
        return points

    def contains(self, points: ArrayLike) -> np.typing.NDArray[np.bool_]:
        """Return an (n,) mask of the `points` (n, 2) that lie inside or on the ellipse."""
        offsets = (validate_matrix(points) - self.centre) @ self.axes.T
        # A degenerate ellipse must contain the points on its line despite rounding error.
        min_radius = TOLERANCE_EPS * EPS64 * (np.abs(self.centre).max() + self.radii[0])
        with np.errstate(over="ignore"):
            scaled = offsets / np.maximum(self.radii, min_radius or np.finfo(np.float64).tiny)
            return np.asarray((scaled**2).sum(axis=1) <= 1)


def concentration_ellipse(points: ArrayLike, distance: float = 2.0) -> Ellipse:
    """Fit the ellipse at the Mahalanobis distance `distance` to `points` (n, 2).

    The ellipse contains the fraction 1 - exp(-distance^2 / 2) of a normal distribution. Collinear
    points give one zero radius, and a single point gives two. Raises `ValueError` if `points` is
    empty, not finite or of another shape, or if `distance` is not positive.
    """
    rows = validate_matrix(points)
    if rows.shape[1] != 2 or not len(rows):
        raise ValueError(f"points must have shape (n, 2) with n >= 1, got {rows.shape}")
    if not distance > 0:
        raise ValueError(f"distance must be positive, got {distance}")
    subspace = fit_exact_pca(rows)
    variances = np.pad(subspace.variances, (0, 2 - subspace.n_components))
    return Ellipse(subspace.mean, complete_basis(subspace.components, 2), variances, distance)


def components_for(data_or_model: ArrayLike | Model, share: float) -> int | None:
    """Return the minimum number of components that explain the fraction `share` of the variance.

    `data_or_model` is an (n, d) matrix, a `Subspace` or a fitted `StreamingPCA`. Returns None if
    the model retains too few components. Raises `ValueError` unless 0 < share <= 1.
    """
    if not 0 < share <= 1:
        raise ValueError(f"share must be in (0, 1], got {share}")
    subspace = get_subspace(data_or_model) or fit_exact_pca(validate_matrix(data_or_model))
    tolerance = TOLERANCE_EPS * float(np.finfo(subspace.components.dtype).eps)
    cumulative = np.concatenate([[0.0], np.cumsum(subspace.variances)])
    count = int(np.searchsorted(cumulative, share * (1 - tolerance) * subspace.total_variance))
    return count if count < len(cumulative) else None


def angles(a: ArrayLike | Model, b: ArrayLike | Model, *, leading: int | None = None) -> FloatArray:
    """Compute the principal angles between two subspaces.

    Parameters
    ----------
    a, b : array-like of shape (k, d), Subspace or fitted StreamingPCA
        An array has one basis vector in each row.
    leading : int, optional
        Compare only the first `leading` basis vectors of `a` and `b`.

    Returns
    -------
    ndarray
        Radians, in ascending order; one angle for each dimension of the smaller subspace.

    Raises
    ------
    ValueError
        If leading < 1, or `a` and `b` differ in d.
    """
    if leading is not None and leading < 1:
        raise ValueError(f"leading must be at least 1, got {leading}")
    bases = [_compute_orthonormal_basis(a, leading), _compute_orthonormal_basis(b, leading)]
    if bases[0].shape[1] != bases[1].shape[1]:
        raise ValueError(f"a has {bases[0].shape[1]} features, but b has {bases[1].shape[1]}")
    smaller, larger = sorted(bases, key=len)
    products = smaller @ larger.T
    # Cosines are ill-conditioned near 0, and sines near a right angle, so both are used.
    cosines = np.linalg.svdvals(products)
    sines = np.linalg.svdvals((smaller - products @ larger).T)[::-1]
    radians: FloatArray = np.arctan2(sines, cosines)
    return radians


def _compute_orthonormal_basis(basis: ArrayLike | Model, leading: int | None) -> FloatArray:
    """Return orthonormal float64 rows that span the first `leading` vectors of `basis`."""
    subspace = get_subspace(basis)
    rows = validate_matrix(subspace.components if subspace else basis)[:leading]
    empty = FactoredComponents.from_matrix(rows[:0])
    return update_eigenpairs(np.empty(0), empty, rows, len(rows))[1].matrix
