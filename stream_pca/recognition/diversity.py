"""Quality-weighted farthest-point sampling of faces."""

from collections.abc import Sequence

import numpy as np

from stream_pca.records.gallery import FaceSample
from stream_pca.vectors.whitening import l2_normalize


def select_diverse_samples(samples: Sequence[FaceSample], count: int) -> list[FaceSample]:
    """Return at most `count` of `samples`, in their original order.

    The sample of highest quality is selected first. Each later one maximizes
    quality * sqrt(cosine distance to the nearest selected sample), on mean-centered embeddings.
    """
    if len(samples) <= count:
        return list(samples)
    embeddings = np.array([sample.embedding for sample in samples])
    directions = l2_normalize(embeddings - embeddings.mean(axis=0))
    # The offsets keep both factors positive, so that each still ranks when the other is 0.
    qualities = np.array([sample.quality for sample in samples]) + 1e-3
    distances, selected_indices = np.full(len(samples), 2.0), []
    for _ in range(count):
        index = int((qualities * np.sqrt(distances.clip(0))).argmax())
        selected_indices.append(index)
        distances = np.minimum(distances, 1.01 - directions @ directions[index])
        qualities[index] = -1
    return [samples[index] for index in sorted(selected_indices)]
