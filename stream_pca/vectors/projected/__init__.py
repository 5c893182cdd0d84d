"""An immutable nearest-neighbor index: PCA projections in FAISS, with exact rescoring."""
