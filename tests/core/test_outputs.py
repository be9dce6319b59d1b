import pytest

from seismocombo.core.io.outputs import stage_directory


def test_stage_directory_commits_only_on_success_and_removes_only_stale_files(tmp_path):
    for name in ("site1.png", "site2.png", "notes.txt"):
        (tmp_path / name).write_text("old")

    def write(*, failing):
        with stage_directory(tmp_path, stale_patterns=["site*.png"]) as staging:
            (staging / "site1.png").write_text("new")
            if failing:
                raise KeyboardInterrupt

    def read_contents():
        return {path.name: path.read_text() for path in tmp_path.iterdir()}

    with pytest.raises(KeyboardInterrupt):
        write(failing=True)
    assert read_contents() == {"site1.png": "old", "site2.png": "old", "notes.txt": "old"}
    write(failing=False)
    assert read_contents() == {"site1.png": "new", "notes.txt": "old"}
