import ast
import re
import shutil
import subprocess
import sys

import pytest
from helpers import HOPPER, ROOT, scene
from test_video import write_video

import mien
from mien import weights
from mien.features.embedders import choose
from mien.matching import calibration

LAYERS = """errors faces threads media weights localization features recognition tracking
collection evaluation training papers cli"""


def test_the_public_names():
    errors = {
        f"{kind}Error"
        for kind in (
            "Data",
            "Face",
            "Gallery",
            "Image",
            "Mien",
            "Model",
            "Option",
            "Storage",
            "Video",
        )
    }
    classes = {"Appearance", "Comparison", "Enrolment", "Face", "Frame", "Gallery", "RBFClassifier"}
    functions = {
        "appearances",
        "best_views",
        "compare",
        "describe",
        "draw",
        "group",
        "locate",
        "set_threads",
        "track",
    }
    assert {
        name for name in mien.__all__ if callable(getattr(mien, name))
    } == errors | classes | functions


def test_imports_point_only_upward_and_only_training_has_torch():
    layers, source = LAYERS.split(), ROOT / "src" / "mien"
    for path in source.rglob("*.py"):
        if (own := path.relative_to(source).parts[0].removesuffix(".py")) in layers:
            nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
            modules = [n.module for n in nodes if isinstance(n, ast.ImportFrom)]
            modules += [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
            used = {name.split(".")[1] for name in modules if name.startswith("mien.")}
            assert used <= set(layers[: layers.index(own) + 1]), path
            assert own == "training" or "torch" not in modules, path


def test_naming_a_face_loads_nothing_heavy_and_turns_telemetry_off(gallery, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    program = f"""
import os, sys, mien.cli
assert "onnxruntime" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
mien.Gallery({str(gallery.path)!r}).identify({str(HOPPER)!r})
print(*sorted({{"torch", "sklearn", "scipy", "av", "matplotlib"}} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"


@pytest.mark.parametrize("features", ["embedding", "dog"])
def test_the_shipped_calibration_belongs_to_the_shipped_features(features):
    background = calibration.shipped(choose(features)).background
    assert len(background.vectors) > 2000
    assert background.turned > 300


@pytest.mark.parametrize("name", ["wide", "close-up", "embedding", "behnke"])
def test_each_card_is_for_the_shipped_model(name):
    assert weights.shipped(name).digest in (weights.FOLDER / f"{name}.md").read_text(
        encoding="utf-8"
    )


def test_the_package_is_small():
    files = [p for p in (ROOT / "src").rglob("*") if p.is_file() and "__pycache__" not in p.parts]
    assert sum(path.stat().st_size for path in files) < 10e6


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def home_photos(tmp_path, photos, monkeypatch):
    """The files that the docs' examples name."""
    monkeypatch.chdir(tmp_path)
    for name, path in zip(("a1.jpg", "a2.jpg"), photos(5, 1, 2), strict=True):
        shutil.copy(path, name)
    (party := scene((*photos(5, 4), 20, 50), (*photos(35, 1), 300, 50))).save("party.jpg")
    write_video(tmp_path / "clip.mp4", [party] * 5)
    write_video(tmp_path / "ada.mp4", [scene((*photos(5, 3), 20, 50))] * 5)
    with mien.Gallery("family.mien") as gallery:
        gallery.enroll("Ada", "a1.jpg")


@pytest.mark.usefixtures("home_photos")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in page.read_text("utf-8")],
    ids=lambda page: page.name,
)
def test_the_examples_in_the_docs_run(page, capsys):
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)), {})
    assert capsys.readouterr().out


@pytest.mark.usefixtures("home_photos")
def test_the_example_program():
    command = [
        sys.executable,
        ROOT / "examples" / "blur_strangers.py",
        "family.mien",
        "party.jpg",
        "out.png",
    ]
    subprocess.run(command, check=True)
    before, after = (mien.draw(name, []) for name in ("party.jpg", "out.png"))
    assert before.crop((0, 0, 240, 240)) == after.crop((0, 0, 240, 240))
    assert before != after


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(weights.FOLDER.glob("*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
