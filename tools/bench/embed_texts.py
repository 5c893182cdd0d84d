"""Embed docstring summaries of the installed packages with all-MiniLM-L6-v2.

    python -m tools.bench.embed_texts OUTPUT.npy

The result is the input of `python -m tools.bench vectors --embeddings`. Needs the `neural` extra
and `tokenizers>=1.0`, and downloads the model from the Hugging Face hub.
"""

import argparse
import re
import sysconfig
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
TEXT_COUNT, BATCH_SIZE = 21_000, 64
SUMMARY_PATTERN = re.compile(r':\n\s*r?"""\s*([A-Z][^"\n]{24,99})')


def collect_summaries() -> list[str]:
    """Return a seeded sample of the distinct first lines of function and class docstrings."""
    summaries = set()
    for directory in {sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")}:
        for path in Path(directory).rglob("*.py"):
            summaries.update(SUMMARY_PATTERN.findall(path.read_text(errors="replace")))
    texts = sorted(summaries)
    return [texts[index] for index in np.random.default_rng(0).permutation(len(texts))[:TEXT_COUNT]]


def embed_texts(texts: list[str]) -> NDArray[np.float32]:
    """Return the (n, 384) normalized means of the token embeddings."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.padding = None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"), options)
    tokens = [encoding.ids for encoding in tokenizer.compile().encode_batch(texts)]
    lengths = np.array([len(ids) for ids in tokens])
    embeddings = np.empty((len(texts), 384), np.float32)
    for length in np.unique(lengths):  # Batches of equal length need no padding.
        indices = np.flatnonzero(lengths == length)
        for batch in np.split(indices, range(BATCH_SIZE, len(indices), BATCH_SIZE)):
            ids = np.array([tokens[index] for index in batch], np.int64)
            masks = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            embeddings[batch] = session.run(None, {"input_ids": ids} | masks)[0].mean(axis=1)
    return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Embed docstring summaries for the benchmark.")
    parser.add_argument("output", type=Path)
    np.save(parser.parse_args().output, embed_texts(collect_summaries()))
