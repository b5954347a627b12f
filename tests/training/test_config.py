import pytest

from paintflow_core.errors import PaintFlowError
from paintflow_core.training.config import read_config
from paintflow_core.training.trainer import own_parts


def test_the_shipped_configs_share_out_their_batches():
    paper = read_config("paper")
    assert (paper.base, paper.epochs) == ("pretrained", 50)
    assert [own_parts(paper, rank, 8) for rank in (0, 7)] == [[slice(0, 4)], [slice(28, 32)]]
    assert len(own_parts(read_config("one-gpu"), 0, 1)) == 16
    assert len(own_parts(read_config("miniature"), 0, 1)) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_notepad_saves_it(tmp_path, encoding):
    (tmp_path / "run.toml").write_bytes('# Zoë’s run\r\nbase = "modèle"\r\nepochs = 3\r\n'.encode(encoding))
    config = read_config(str(tmp_path / "run.toml"))
    assert (config.base, config.epochs) == (str(tmp_path.resolve() / "modèle"), 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch = 3", "unknown setting epoch: did you mean epochs"),
        ('batch_size = "32"', "batch_size should be a valid integer, not '32'"),
        ("drop_sketch = 10", "drop_sketch should be less than or equal to 1"),
        ("learning_rate = nan", "learning_rate should be a finite number"),
        ("", "must say what to start from"),
        ("epochs: 3", "not valid TOML.*line 1"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "run.toml").write_text(f'{text}\nbase = "pretrained"' if text else "")
    with pytest.raises(PaintFlowError, match=message):
        read_config(str(tmp_path / "run.toml"))
