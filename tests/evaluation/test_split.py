import random
from itertools import chain

import pytest

from stream_pca.errors import UsageError
from stream_pca.evaluation.split import Diagnostics, load_dataset, split_dataset


def create_dataset(*file_counts):
    return {f"p{n}": [f"p{n}/{i}" for i in range(count)] for n, count in enumerate(file_counts)}


@pytest.mark.parametrize("split_count", [1, 2])
@pytest.mark.parametrize("seed", range(15))
def test_splits_partition_files_and_people(seed, split_count):
    rng = random.Random(seed)
    extra_counts = rng.choices([1, 2, 3, 14], k=rng.randrange(12))
    dataset = create_dataset(*[2, 2, 1] * split_count, *extra_counts)
    splits = split_dataset(dataset, seed, split_count)
    subsets = [subset for each in splits for subset in (each.gallery, each.probes, each.strangers)]
    assigned_files = [file for subset in subsets for file in chain(*subset.values())]
    assert sorted(assigned_files) == sorted(chain(*dataset.values()))
    assigned_people = [name for each in splits for name in (*each.gallery, *each.strangers)]
    assert sorted(assigned_people) == sorted(dataset)
    for split in splits:
        assert split.gallery.keys() == split.probes.keys()
        assert 2 <= len(split.gallery) <= 2 * len(split.strangers)
        assert all(1 <= len(files) <= 5 for files in split.gallery.values())
        assert all(split.probes.values())


def test_split_depends_on_the_seed_and_not_on_the_input_order():
    dataset = create_dataset(*[4] * 12)
    reordered = dict(reversed(dataset.items()))
    assert split_dataset(dataset, 1) == split_dataset(reordered, 1) != split_dataset(dataset, 2)


@pytest.mark.parametrize(
    ("file_counts", "split_count"), [((), 1), ((9, 9), 1), ((9, 1, 1, 1), 1), ((3, 3, 3, 3, 3), 2)]
)
def test_too_few_people_raise_usage_error(file_counts, split_count):
    with pytest.raises(UsageError, match=f"got {len(file_counts)} and"):
        split_dataset(create_dataset(*file_counts), 0, split_count)


def test_duplicate_unlabeled_and_empty_files_are_skipped(tmp_path):
    files = {"a/1.jpg": "1", "a/sub/2.jpg": "2", "a/z.jpg": "1", "b/1.jpg": "", "top.jpg": "3"}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    dataset = load_dataset(tmp_path, diagnostics := Diagnostics())
    assert {name: len(inputs) for name, inputs in dataset.items()} == {"a": 2}
    assert [error.file for error in diagnostics.errors] == [str(tmp_path / "b/1.jpg")]
    expected_files = [str(tmp_path / name) for name in ("a/z.jpg", "top.jpg")]
    assert [warning.file for warning in diagnostics.warnings] == expected_files
