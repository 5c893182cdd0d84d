"""Fit the pretrained model on a directory of LFW photos, one per person.

    python tools/make_pretrained.py PHOTOS YUNET.onnx

YuNet labels the landmarks on which the regressor is trained, and is not needed afterwards. Every
output is an aggregate over all photos: no face and no embedding. The fit takes about a minute.
"""

import argparse
import hashlib
from pathlib import Path

import cv2
import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from stream_pca.pretrained import IMPOSTOR_TAIL_REGULARIZATION, MODEL_PATH, PretrainedModel
from stream_pca.records.images import CHIP_PX, CROP_PX
from stream_pca.subspace import Subspace
from stream_pca.vision import landmarks
from stream_pca.vision.alignment import extract_crop, warp_to_mean_shape
from stream_pca.vision.detectors.cascade import CascadeDetector
from stream_pca.vision.embedders import gradients
from stream_pca.vision.embedders.pixels import PixelEmbedder
from stream_pca.vision.embedders.specs import PIXEL_IMAGE_PX
from stream_pca.vision.geometry import RotatedBox
from stream_pca.vision.landmarks import Pose, locate_landmarks

LFW_FACE_BOX = RotatedBox(125, 125, 115)
"""The position of the subject in every LFW photo."""

LABELING_PX, MIN_NEGATIVE_PX = 128, 30
MIRRORED_LANDMARK_ORDER = [1, 0, 2, 4, 3]

STAGE_NOISE_LEVELS = (1.0, 0.5, 0.25, 0.15)
"""The pose perturbation that each stage learns to correct, as multiples of the next three."""
LOG_SCALE_STD, ROLL_STD, POSITION_STD_PX = 0.1, 0.17, 6.0
PERTURBATION_COUNT = 4
"""Per stage, for each photo and for its mirrored augmentation."""
RIDGE_PENALTY = 0.01

OUTPUTS_PER_CELL = 24
"""From the 48 channels of a cell. More do not raise the accuracy."""
CELL_REGULARIZATION = 0.5
"""The ridge term of the within-class whitening, as a fraction of the mean variance."""

AUGMENTATION_COUNT = 2
"""Simulated cameras per photo."""
CAMERA_WEIGHT = 2.0
"""The weight of camera differences in the within-class scatter, relative to left-right ones."""
NUISANCE_RANK, NUISANCE_REGULARIZATION = 48, 3.0

RANK, EIGENFACE_COUNT, FOLD_COUNT = 256, 150, 5
TAIL_RATES = np.geomspace(0.5, 1e-5, 48)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("yunet", type=Path)
    parser.add_argument("--out", type=Path, default=MODEL_PATH)
    args = parser.parse_args()
    photos = [cv2.imread(str(path)) for path in sorted(args.photos.glob("*.jpg"))]
    crops, labels = label_landmarks(photos, args.yunet)
    if len(crops) <= 2 * RANK:
        parser.error(f"{args.photos} has {len(crops)} usable faces; over {2 * RANK} are needed")
    np.savez(args.out, **fit_model(crops, labels, mine_negatives(photos)))
    print(f"{args.out}: {len(crops)} faces, {args.out.stat().st_size / 1e6:.2f} MB")


def label_landmarks(
    photos: list[np.ndarray], yunet_path: Path
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return each subject's crop in the cascade's framing, and YuNet's landmarks in that crop."""
    cascade = CascadeDetector()
    network = cv2.FaceDetectorYN.create(str(yunet_path), "", (LABELING_PX, LABELING_PX), 0.5)

    def detect_landmarks(crop: np.ndarray) -> np.ndarray | None:
        reduced = cv2.resize(crop, (LABELING_PX, LABELING_PX), interpolation=cv2.INTER_AREA)
        rows = network.detect(reduced)[1]
        for row in [] if rows is None else rows.astype(float):
            points = (row[4:14:2] + 1j * row[5:14:2]) * CROP_PX / LABELING_PX - (0.5 + 0.5j)
            if abs(Pose.fit_landmarks(points).center - landmarks.INITIAL_POSE.center) < CHIP_PX / 4:
                return points
        return None

    crops, labels = [], []
    for photo in photos:
        crop = extract_crop(photo, cascade.refine_proposal(photo, LFW_FACE_BOX) or LFW_FACE_BOX)
        # Averaging with the mirror image's landmarks lowers the noise and removes lateral bias.
        original, mirrored = detect_landmarks(crop), detect_landmarks(cv2.flip(crop, 1))
        if original is not None and mirrored is not None:
            crops.append(crop)
            labels.append((original + mirror_landmarks(mirrored)) / 2)
    return crops, labels


def mine_negatives(photos: list[np.ndarray]) -> list[np.ndarray]:
    """Return crops without an upright face: proposals and a random box in each rotated photo."""
    cascade, negatives = CascadeDetector(), []
    for index, photo in enumerate(photos):
        rotated = np.ascontiguousarray(np.rot90(photo, 1 + index % 3))
        proposals = cascade.propose_regions(rotated, MIN_NEGATIVE_PX, np.inf, [0, 1])[:3]
        random_box = RotatedBox(*np.random.default_rng(index).uniform(50, (200, 200, 120)))
        negatives += [extract_crop(rotated, box) for box in [*proposals, random_box]]
    return negatives


def mirror_landmarks(points: np.ndarray) -> np.ndarray:
    return (CROP_PX - 1 - points.conj())[MIRRORED_LANDMARK_ORDER]


def fit_model(
    crops: list[np.ndarray], labels: list[np.ndarray], negatives: list[np.ndarray]
) -> dict[str, np.ndarray]:
    """Return the arrays of the model file. `PretrainedModel` reads these keys."""
    rng = np.random.default_rng(0)
    variants = [crops]
    variants += [[augment_crop(crop, rng) for crop in crops] for _ in range(AUGMENTATION_COUNT)]
    training_crops = crops + [cv2.flip(crop, 1) for crop in variants[1]]
    training_labels = labels + [mirror_landmarks(points) for points in labels]
    regressors = fit_landmark_regressors(training_crops, training_labels, rng)
    aligned = [
        [warp_to_mean_shape(crop, locate_landmarks(crop, regressors)[0]) for crop in variant]
        for variant in variants
    ]
    chips = aligned[0]
    halves = np.array([[gradients.describe_halves(chip) for chip in each] for each in aligned])
    projections, nuisance = fit_embedder(halves)
    embeddings = embed_halves(halves[0], projections, nuisance)
    subspace = fit_pca(embeddings, RANK)
    pixel_subspace = fit_pca(PixelEmbedder().embed_faces(chips), EIGENFACE_COUNT)
    eigenfaces = quantize_rows(pixel_subspace.components)
    face = np.mean([cv2.cvtColor(chip, cv2.COLOR_BGR2GRAY) for chip in chips], axis=0) / 255
    scores = cross_validate_impostor_scores(halves)
    return {
        # The embeddings depend on every preceding step, whether code or data.
        "fingerprint": np.array(hashlib.sha256(embeddings.tobytes()).hexdigest()[:12]),
        "aligner": regressors,
        "face_test": fit_frontal_face_weights(training_crops, negatives, regressors),
        "mixers": projections,
        "camera_marks": nuisance,
        "mean_face": ((face + face[:, ::-1]) / 2).astype(np.float32),
        "eigenfaces": eigenfaces.reshape(-1, PIXEL_IMAGE_PX, PIXEL_IMAGE_PX),
        "eigenface_variances": pixel_subspace.variances.astype(np.float32),
        "mean": subspace.mean,
        "axes": quantize_rows(subspace.components),
        "variances": subspace.variances.astype(np.float32),
        "total_variance": np.array(subspace.total_variance),
        "samples": np.array(subspace.n_samples),
        "tail_moments": np.array([scores.mean(), scores.std()]),
        "tail_rates": TAIL_RATES.astype(np.float32),
        "tail_scores": np.quantile(scores, 1 - TAIL_RATES).astype(np.float32),
    }


def augment_crop(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Simulate another camera: resolution, sharpness, illumination, noise and compression."""
    side = round(CROP_PX * 0.3 ** rng.random())
    image = cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA) / np.float32(255)
    detail = image - cv2.GaussianBlur(image, (0, 0), rng.uniform(0.7, 2))
    image = np.clip(image + rng.uniform(-1, 1.5) * detail, 0, 1) ** rng.lognormal(0, 0.3)
    ramp = np.linspace(-1, 1, side)
    log_gain = rng.normal(0, 0.4) * ramp + rng.normal(0, 0.4) * ramp[:, None]
    image = image * 255 * rng.lognormal(-0.2, 0.3) * np.exp(log_gain)[..., None]
    image += rng.normal(0, rng.exponential(2), (side, side, 1))
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 100))]
    jpeg = cv2.imencode(".jpg", np.clip(image, 0, 255).astype(np.uint8), quality)[1]
    return cv2.resize(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), (CROP_PX, CROP_PX))


def fit_landmark_regressors(
    crops: list[np.ndarray], labels: list[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Fit one ridge regression per stage, from a perturbed pose's descriptor to the landmarks."""
    images = [landmarks.preprocess_crop(crop) for crop in crops]
    regressors = []
    for stage_scale, noise_level in zip(landmarks.STAGE_SCALES, STAGE_NOISE_LEVELS, strict=True):
        descriptors, offsets = [], []
        for image, points in zip(images, labels, strict=True):
            pose = Pose.fit_landmarks(points)
            for scale, roll, x, y in rng.normal(0, noise_level, (PERTURBATION_COUNT, 4)):
                transform = pose.transform * np.exp(LOG_SCALE_STD * scale + 1j * ROLL_STD * roll)
                perturbed = Pose(transform, pose.center + POSITION_STD_PX * complex(x, y))
                descriptors.append(landmarks.compute_pose_descriptor(image, perturbed, stage_scale))
                offsets.append(perturbed.compute_offsets(points).view(float))
        regressors.append(fit_ridge(np.array(descriptors), np.array(offsets)))
    return np.array(regressors)


def fit_frontal_face_weights(
    faces: list[np.ndarray], negatives: list[np.ndarray], regressors: np.ndarray
) -> np.ndarray:
    """Fit on descriptors after alignment, which makes any crop as face-like as it can be."""
    descriptors = np.array([locate_landmarks(crop, regressors)[1] for crop in faces + negatives])
    return fit_ridge(descriptors, np.repeat([1.0, 0.0], [len(faces), len(negatives)]))


def fit_ridge(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The last column of `inputs` is the intercept, which is not penalized."""
    penalty = np.diag([RIDGE_PENALTY * len(inputs)] * (inputs.shape[1] - 1) + [0])
    return np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ targets).astype(np.float32)


def fit_embedder(halves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit cell projections and nuisance directions on (variants, people, 2, cells, channels)."""
    projections = fit_cell_projections(halves).astype(np.float16)
    original, *augmented = (project_faces(variant, projections) for variant in halves)
    differences = np.concatenate([variant - original for variant in augmented])
    # Not centered: the mean difference is the strongest nuisance direction.
    _, singular_values, directions = randomized_svd(differences, NUISANCE_RANK, random_state=0)
    ridge = NUISANCE_REGULARIZATION * np.mean(differences**2)
    gains = np.sqrt(ridge / (singular_values**2 / len(differences) + ridge))
    return projections, (np.sqrt(1 - gains)[:, None] * directions).astype(np.float16)


def fit_cell_projections(halves: np.ndarray) -> np.ndarray:
    """Apply linear discriminant analysis per cell. A class is one face's halves and variants."""

    def compute_scatter(samples: np.ndarray) -> np.ndarray:
        by_cell = np.ascontiguousarray(samples.swapaxes(0, 1))
        return by_cell.mT @ by_cell / len(samples)

    faces = halves.mean(axis=2)
    within = compute_scatter(halves[0, :, 0] - halves[0, :, 1])
    within += CAMERA_WEIGHT * compute_scatter(np.concatenate(faces[1:] - faces[0]))
    variances, directions = np.linalg.eigh(within)
    whitening = directions / np.sqrt(variances + CELL_REGULARIZATION * variances.mean())[:, None]
    between = compute_scatter(faces[0] - faces[0].mean(axis=0))
    discriminants = np.linalg.eigh(whitening.mT @ between @ whitening)[1][..., -OUTPUTS_PER_CELL:]
    return whitening @ discriminants * compute_cell_weights()[:, None, None]


def compute_cell_weights() -> np.ndarray:
    """Downweight the chip's border, which shows hair and background and varies most with pose."""
    grid = gradients.CELL_GRID
    rows, columns = np.mgrid[: grid.row_count, : grid.column_count // 2] + 0.5
    distance = np.hypot(rows / grid.row_count - 0.5, columns / grid.column_count - 0.5)
    return np.exp(-2 * distance**2).ravel()


def cross_validate_impostor_scores(halves: np.ndarray) -> np.ndarray:
    """Score all pairs within each fold, with an embedder and a PCA fitted on the other folds."""
    scores = []
    for fold in range(FOLD_COUNT):
        held_out = np.arange(halves.shape[1]) % FOLD_COUNT == fold
        embeddings = embed_halves(halves[0], *fit_embedder(halves[:, ~held_out]))
        whitened = whiten_embeddings(embeddings[held_out], fit_pca(embeddings[~held_out], RANK))
        scores.append((whitened @ whitened.T)[np.triu_indices(len(whitened), 1)])
    return np.concatenate(scores)


def whiten_embeddings(embeddings: np.ndarray, pca: Subspace | PretrainedModel) -> np.ndarray:
    """Return unit rows whitened by `pca` alone. The product's whitening needs the final model."""
    ridge = IMPOSTOR_TAIL_REGULARIZATION * pca.total_variance / len(pca.mean)
    attenuation = 1 - np.sqrt(ridge / (pca.variances + ridge))
    centered = embeddings - pca.mean
    removed = (centered @ pca.components.T * attenuation).astype(np.float32) @ pca.components
    return normalize(centered - removed)


def embed_halves(halves: np.ndarray, projections: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    projected = project_faces(halves, projections)
    return gradients.suppress_nuisance(projected, nuisance.astype(np.float32))


def project_faces(halves: np.ndarray, projections: np.ndarray) -> np.ndarray:
    projections = projections.astype(np.float32)
    return np.array([gradients.project_cells(face, projections) for face in halves])


def fit_pca(rows: np.ndarray, rank: int) -> Subspace:
    return Subspace.create_empty(rows.shape[1]).update(rows, rank=rank)


def quantize_rows(rows: np.ndarray) -> np.ndarray:
    """Quantize unit rows to int8. Their norm is known, so no scale is stored."""
    return np.round(rows / np.abs(rows).max(axis=1, keepdims=True) * 127).astype(np.int8)


if __name__ == "__main__":
    main()
