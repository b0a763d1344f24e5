import json
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

from ldaad_core import UnifiedVAE
from ldaad_core.errors import InputError, StorageError


@pytest.fixture
def saved_directory(tuned_model, tmp_path):
    tuned_model.save(tmp_path / "model")
    return tmp_path / "model"


def test_a_loaded_model_scores_and_reports_the_same(plant, base_model, tmp_path):
    marks = plant.build_marks("flush 1", slice(800, 900), incidents=["flush 4", slice(950, 990)])
    tuned = base_model.fine_tune(plant.series, marks)
    tuned.save(tmp_path)
    loaded = UnifiedVAE.load(tmp_path)
    assert_frame_equal(loaded.detect(plant.series), tuned.detect(plant.series), check_exact=True)
    assert_frame_equal(loaded.conflicts_, tuned.conflicts_)
    assert_frame_equal(loaded.missed_, tuned.missed_)
    assert (loaded.notes_, loaded.channels_) == (tuned.notes_, tuned.channels_)


def test_a_loaded_model_tunes_as_its_base_does(plant, base_model, saved_directory):
    marks = plant.build_marks("oscillation 2")
    first, second = (
        model.fine_tune(plant.series, marks)
        for model in (base_model, UnifiedVAE.load(saved_directory))
    )
    assert_frame_equal(first.detect(plant.series), second.detect(plant.series), check_exact=True)


def test_newer_format_is_rejected(saved_directory):
    settings = json.loads((saved_directory / "model.json").read_text())
    assert settings["format_version"] == 2
    (saved_directory / "model.json").write_text(json.dumps({**settings, "format_version": 3}))
    with pytest.raises(InputError, match="newer"):
        UnifiedVAE.load(saved_directory)


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("weights.safetensors", lambda data: data[:-9]),
        ("weights.safetensors", lambda data: data[:-9] + b"123456789"),
        ("model.json", lambda data: data[:40]),
        ("model.json", lambda data: b"[]"),
        ("model.json", lambda data: data.replace(b"flow", b"flaw")),
    ],
)
def test_corrupt_file_is_rejected(saved_directory, name, corrupt):
    (saved_directory / name).write_bytes(corrupt((saved_directory / name).read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        UnifiedVAE.load(saved_directory)


def test_directory_without_a_model_is_rejected(tmp_path):
    with pytest.raises(InputError, match="no readable model"):
        UnifiedVAE.load(tmp_path)


def test_saving_replaces_a_model_and_keeps_other_files(plant, base_model, saved_directory):
    (saved_directory / "notes.txt").write_text("mine")
    base_model.save(saved_directory)
    assert (UnifiedVAE.load(saved_directory).detect(plant.series).p_false_alarm == 0).all()
    assert (saved_directory / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("failing_method", "directory_name"),
    [("write_bytes", "fresh"), ("write_bytes", "model"), ("replace", "model")],
)
def test_failed_save_keeps_the_previous_files(
    base_model, saved_directory, monkeypatch, failing_method, directory_name
):
    original = getattr(Path, failing_method)

    def raise_disk_full(path, *args, **kwargs):
        if path.name == "model.json":
            raise OSError(28, "No space left on device")
        return original(path, *args, **kwargs)

    def read_directory_tree():
        return {
            path: path.is_file() and path.read_bytes() for path in saved_directory.parent.rglob("*")
        }

    before = read_directory_tree()
    monkeypatch.setattr(Path, failing_method, raise_disk_full)
    with pytest.raises(StorageError, match="No space left"):
        base_model.save(saved_directory.parent / directory_name)
    assert read_directory_tree() == before
