"""Run the notebooks again and save them with their figures: `python notebooks/refresh.py [NOTEBOOK...]`."""

import base64
import io
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

DIRECTORY = Path(__file__).parent


def execute_notebook(path: Path, working_directory: Path = DIRECTORY) -> nbformat.NotebookNode:
    """Run the notebook at `path` in `working_directory`, and return it without progress bars or timings."""
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(notebook, timeout=900, record_timing=False, coalesce_streams=True)
    client.execute(cwd=working_directory)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:
                if "image/png" in output.get("data", {}):
                    output.data["image/png"] = _quantize_image(output.data["image/png"])
    return notebook


def _quantize_image(png: str) -> str:
    """Reduce the base64 `png` to a palette, which takes a third of the size."""
    buffer = io.BytesIO()
    image = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    image.quantize(method=Image.Quantize.MAXCOVERAGE).save(buffer, "png", optimize=True)
    return base64.b64encode(buffer.getvalue()).decode()


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or sorted(DIRECTORY.glob("*.ipynb")):
        nbformat.write(execute_notebook(path), path)
        print(f"Saved {path.name}")
