"""Fit the stretch regressor on a directory of LFW photos, one per person.

    python tools/make_stretch_weights.py PHOTOS

It reads the landmark regressor's descriptor, so run it after `make_pretrained.py`. The output is
one vector of ridge regression weights: no face and no embedding.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from make_pretrained import LFW_FACE_BOX, fit_ridge

from stream_pca.pretrained import load_pretrained_model
from stream_pca.records.images import CHIP_PX, CROP_PX
from stream_pca.vision.landmarks import locate_landmarks
from stream_pca.vision.orientation.measurement import STRETCH_WEIGHTS_PATH, FaceGeometry, warp_view

STRETCHES_PER_PHOTO, MAX_LOG_STRETCH = 6, 0.45


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("--out", type=Path, default=STRETCH_WEIGHTS_PATH)
    args = parser.parse_args()
    rng, regressors = np.random.default_rng(0), load_pretrained_model().landmark_regressors
    center = np.array([LFW_FACE_BOX.x, LFW_FACE_BOX.y])
    descriptors, log_stretches = [], []
    for path in sorted(args.photos.glob("*.jpg")):
        photo = cv2.imread(str(path))
        for log_stretch in rng.uniform(-MAX_LOG_STRETCH, MAX_LOG_STRETCH, STRETCHES_PER_PHOTO):
            photo = cv2.flip(photo, 1)
            matrix = FaceGeometry(0, log_stretch).to_matrix() * CHIP_PX / LFW_FACE_BOX.side
            crop = warp_view(photo, center, matrix, (CROP_PX, CROP_PX))
            descriptors.append(locate_landmarks(crop, regressors)[1])
            log_stretches.append(log_stretch)
    if not descriptors:
        parser.error(f"{args.photos} contains no .jpg file")
    np.save(args.out, fit_ridge(np.array(descriptors, float), np.array(log_stretches)))
    print(f"{args.out}: {len(descriptors)} crops")


if __name__ == "__main__":
    main()
