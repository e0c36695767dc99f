from pathlib import Path

import pytest

from trimtab._build import PACKAGE, WIT_FILES, BuildError, copy_sources, read_project

MANIFEST = '[project]\nname = "a"\n[tool.trimtab]\nmodule = "controller:module"\n'


def project_in(folder: Path, manifest: str) -> Path:
    (folder / "pyproject.toml").write_bytes(manifest.encode())
    return folder


def test_the_package_holds_what_a_build_and_a_type_checker_need() -> None:
    assert sorted(path.name for path in (PACKAGE / "_wit").iterdir()) == sorted(WIT_FILES)
    assert "world module" in (PACKAGE / "_wit" / "controller.wit").read_text()
    assert (PACKAGE / "py.typed").is_file()


def test_a_manifest_saved_on_windows_reads_like_a_clean_one(tmp_path: Path) -> None:
    clean = read_project(project_in(tmp_path, MANIFEST))
    assert read_project(project_in(tmp_path, "\ufeff" + MANIFEST.replace("\n", "\r\n"))) == clean


def test_the_sdk_is_never_fetched_from_an_index(tmp_path: Path) -> None:
    listed = 'name = "a"\ndependencies = ["Trimtab_SDK>=0.1", "trimtab-sdk-extras"]'
    project = read_project(project_in(tmp_path, MANIFEST.replace('name = "a"', listed)))
    assert project.dependencies == ["trimtab-sdk-extras"]


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("[project]", "[project", "is not TOML"),
        ('"a"', '"../a"', "needs a name under"),
        ("controller:module", "src/controller.py", 'needs module = "FILE:NAME"'),
        ("module =", "modul =", "and no modul"),
        ('"a"', '"a"\ndependencies = "six"', "must be a list"),
    ],
)
def test_a_bad_manifest_is_explained(tmp_path: Path, old: str, new: str, problem: str) -> None:
    with pytest.raises(BuildError, match=problem):
        read_project(project_in(tmp_path, MANIFEST.replace(old, new)))


def test_output_is_left_out_of_a_build_but_a_package_of_that_name_is_not(tmp_path: Path) -> None:
    project, copy = tmp_path / "project", tmp_path / "copy"
    for folder in ("target", ".venv", "app/target", "app/__pycache__"):
        (project / folder).mkdir(parents=True)

    copy_sources(project, copy, project)

    assert sorted(copy.rglob("*")) == [copy / "app", copy / "app" / "target"]
