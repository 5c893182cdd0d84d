import numpy as np

from stream_pca.recognition.templates import dequantize_templates
from stream_pca.vectors.whitening import l2_normalize
from tests.recognition.galleries import create_matcher, enroll_people, generate_embeddings


def test_quantization_changes_a_score_by_less_than_0_002():
    people = l2_normalize(generate_embeddings(6, 100, 2, dimension=512))
    matcher = enroll_people(people[:, :1], create_matcher(dimension=512))
    directions = dequantize_templates(list(matcher.templates.values()))
    assert np.abs(people[:, 1] @ (directions - people[:, 0]).T).max() < 0.002


def test_rare_appearance_gets_a_direction_of_its_own():
    [day], [night] = (generate_embeddings(seed, 1, 30, genuine=0.85) for seed in (0, 1))
    assert len(enroll_people([day]).templates[0].concentrations) == 1
    matcher = enroll_people([[*day[1:], *night[1:3]]])
    assert len(matcher.templates[0].concentrations) == 2
    assert matcher.match_face(day[0]).accepted and matcher.match_face(night[0]).accepted
