import json
import re
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "notebooks"


@pytest.mark.parametrize("name", ["dtw", "gait_recognition", "motion_prediction"])
def test_a_notebook_is_stored_clean_on_synthetic_data_with_working_links(name):
    cells = json.loads((FOLDER / f"{name}.ipynb").read_text("utf-8"))["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    assert not any(cell["outputs"] or cell["execution_count"] for cell in code)
    assert code[0]["source"] == ["DATA = None"]
    links = re.findall(r"\]\((\.\./.*?)\)", "".join("".join(cell["source"]) for cell in cells))
    assert links
    assert [link for link in links if not (FOLDER / link).is_file()] == []
