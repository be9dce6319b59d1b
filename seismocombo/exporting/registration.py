"""Registration of the GMPE classes with plain `oq`, which reads no entry points.

In an engine where seismocombo was installed with --no-deps, the `seismocombo` command cannot start. Run
`python -m seismocombo.exporting.registration [--undo]` there.
"""

import argparse
import shutil
import sys
import sysconfig
from pathlib import Path

from seismocombo.core.errors import InputError
from seismocombo.core.io.outputs import stage_file

_HOOK_MODULE = "seismocombo_openquake_hook"


def _get_hook_paths() -> tuple[Path, Path]:
    """Return the paths of the hook module and of its .pth file in this environment."""
    site_packages = Path(sysconfig.get_path("purelib"))
    return site_packages / f"{_HOOK_MODULE}.py", site_packages / f"{_HOOK_MODULE}.pth"


def is_hook_loaded() -> bool:
    """Return whether this process started with the import hook, of this or any earlier release."""
    return _HOOK_MODULE in sys.modules


def register() -> str:
    """Install the import hook in this Python environment, and return a message for the user."""
    module_path, pth_path = _get_hook_paths()
    with stage_file(module_path) as staged_path:
        shutil.copyfile(Path(__file__).with_name("import_hook.py"), staged_path)
    with stage_file(pth_path) as staged_path:
        staged_path.write_text(f"import {_HOOK_MODULE}; {_HOOK_MODULE}.install()\n")
    return f"OpenQuake now knows the composite. Wrote {pth_path} and {module_path.name}; --undo removes them."


def unregister() -> str:
    """Remove the import hook from this Python environment, and return a message for the user."""
    module_path, pth_path = _get_hook_paths()
    existing_paths = [
        path
        for path in (pth_path, module_path, *module_path.parent.glob(f"__pycache__/{_HOOK_MODULE}.*"))
        if path.exists()
    ]
    for path in existing_paths:
        path.unlink()
    return (
        f"Removed the registration from {module_path.parent}."
        if existing_paths
        else "Nothing was registered here."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Make seismocombo's GMPE class known to this OpenQuake.")
    parser.add_argument("--undo", action="store_true", help="remove the registration")
    try:
        print(unregister() if parser.parse_args().undo else register())
    except (InputError, OSError) as error:
        parser.exit(2, f"Error: {error}\n")
