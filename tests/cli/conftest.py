import json
import shutil
from typing import NamedTuple

import pytest
from PIL import Image

from fastrec import io
from fastrec.cli import main
from tests.cli import trained


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def facts(self):
        return json.loads(self.out)

    def refused(self, *words):
        """Whether the command failed with one line that holds the words."""
        return self.status != 0 and len(self.err.splitlines()) == 1 and all(word in self.err for word in words)


def save_scenes(scenes, folder):
    folder.mkdir()
    paths = [folder / f"{index}.png" for index in range(len(scenes))]
    for path, image in zip(paths, scenes.images, strict=True):
        Image.fromarray(image).save(path)
    names = list(scenes.landmark_names)
    data = io.Annotations(paths, scenes.boxes, scenes.labels, landmarks=scenes.landmarks, landmark_names=names)
    io.write_annotations(data, folder.with_suffix(".json"))


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    save_scenes(trained.scenes()[: trained.N_TRAINING], folder / "old")
    save_scenes(trained.new_scenes(), folder / "new")
    model = trained.recognizer()
    for name, part in (("recognizer", model), ("detector", model.detector_), ("landmarks", model.matcher_)):
        part.save(folder / f"{name}.fastrec")
    return folder


@pytest.fixture
def run(project, tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds old/, old.json, new/, new.json and a model of each kind."""
    shutil.copytree(project, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(command, *more):
        status = main([*command.split(), *map(str, more)])
        return Outcome(status, *capsys.readouterr())

    return run
