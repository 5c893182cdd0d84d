from stream_pca.pretrained import load_pretrained_model
from stream_pca.vision.embedders.gradients import GradientEmbedder
from tools.make_pretrained import whiten_embeddings


def embed_and_whiten(chips):
    """Whiten with the pretrained PCA alone, so that a dot product is a score."""
    return whiten_embeddings(GradientEmbedder().embed_faces(chips), load_pretrained_model())
