"""Readers for the public sets that serve only to train."""

from pathlib import Path

from mien.research.evaluation.datasets import rows


def celeba_hq(folder: Path, celeba: Path) -> dict[Path, tuple[str, str]]:
    """For each photo of CelebA-HQ, the name of its file in CelebA and its person."""
    persons = dict(map(tuple, rows(celeba / "identity_CelebA.txt")))
    return {
        path: (name, f"celeba/{persons[name]}")
        for number, (_, _, name, *_) in enumerate(rows(folder / "image_list.txt")[1:], 1)
        if (path := folder / f"{number:05}.jpg").exists()
    }
