"""Naming and grouping among very many faces, on one thread, on vectors spread like real ones."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from timing import process

import mien
from mien.features.embedders import unit
from mien.models import load_model
from mien.research.evaluation.metrics import pair_figures


def faces_of(people, seed=0):
    """A unit vector for each of some people's numbers.

    People and their faces vary as the shipped cohort does, and each person lies toward one of its
    strangers. Two faces of one person have a cosine of about 0.55, give or take 0.12.
    """
    rng, cohort = np.random.default_rng(seed), load_model().cohort.vectors
    shape = np.linalg.cholesky(np.cov(cohort.T)).T.astype(np.float32)

    def noise(count):
        return rng.standard_normal((count, len(shape)), np.float32) @ shape

    count = people.max() + 1
    centres = unit(0.5 * cohort[rng.integers(len(cohort), size=count)] + noise(count))
    faces = np.empty((len(people), len(shape)), np.float32)
    for start in range(0, len(people), 50_000):
        own = centres[people[start : start + 50_000]]
        poorness = 0.87 * rng.lognormal(0, 0.35, (len(own), 1)).astype(np.float32)
        faces[start : start + 50_000] = unit(own + poorness * noise(len(own)))
    return faces


def collection(count):
    """The people of so many faces, in no order: most appear once, and a few a thousand times."""
    rng = np.random.default_rng(0)
    sizes = rng.zipf(1.9, count).clip(max=1000)
    return rng.permutation(np.repeat(np.arange(count), sizes)[:count])


def cpu_seconds(call):
    start = time.process_time()
    result = call()
    return time.process_time() - start, result


def grouped(count):
    """Group a collection but for a hundred faces, and then add those."""
    model, people = load_model(), collection(count)
    faces, fresh = faces_of(people), np.arange(count) >= count - 100
    seconds, groups = cpu_seconds(lambda: model.cluster(faces[:-100]))
    more, groups = cpu_seconds(
        lambda: model.cluster(faces, groups=np.pad(groups, (0, 100)), fresh=fresh)
    )
    return {
        "faces": count,
        "CPU seconds": seconds,
        "adding 100 more": more,
        **pair_figures(people.tolist(), groups.tolist()),
    }


def many_faces(data):
    """Each size in a process of its own, for its memory."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for count in (10_000, 100_000, 1_000_000):
            _, peak = process(sys.executable, __file__, count, row := Path(folder) / "row.json")
            rows.append(json.loads(row.read_text()) | {"peak MB": peak})
    return rows


def naming_time(people, views):
    """The time to name faces of which half are strangers', alone and as a library does."""
    owners = np.repeat(np.arange(people), views)
    faces = faces_of(np.append(owners, np.random.default_rng(0).integers(2 * people, size=20_000)))
    enrolled, asked = np.split(faces, [len(owners)])
    building, matcher = cpu_seconds(lambda: load_model().matcher(enrolled, owners))
    together = cpu_seconds(lambda: matcher.match(asked, 0.01))[0] / len(asked)
    alone = cpu_seconds(lambda: [matcher.match(face[None], 0.01) for face in asked[:1000]])[0]
    return {
        "people": people,
        "views of each": views,
        "getting ready, ms": 1000 * building,
        "one face, ms": alone,
        "each of 20,000, ms": 1000 * together,
    }


def many_people(data):
    with threadpool_limits(1):
        return [naming_time(*sizes) for sizes in ((5, 3), (40, 500), (10_000, 3))]


PARTS = (many_people, many_faces)

if __name__ == "__main__":
    mien.set_threads(1)
    with threadpool_limits(1):
        Path(sys.argv[2]).write_text(json.dumps(grouped(int(sys.argv[1]))))
