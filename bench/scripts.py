"""Running a user's Python file, as named by `FILE.py:Class`."""

import sys
import sysconfig
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

_LIBRARIES = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "platstdlib", "purelib", "platlib")]
_COMPILED = [
    Path(prefix, name).resolve() for prefix in (sys.prefix, sys.base_prefix, "/usr") for name in ("lib", "Library")
]
"""Where conda and the system keep the compiled parts of libraries."""
_modules: dict[Path, ModuleType] = {}


def is_library(path: Path) -> bool:
    folders = _LIBRARIES if path.suffix == ".py" else _LIBRARIES + _COMPILED
    return any(map(path.is_relative_to, folders)) or bool({"site-packages", "dist-packages"} & set(path.parts))


def script_of(address: object) -> Path | None:
    """The file in `FILE.py:Class`, or None for any other value."""
    file = address.rpartition(":")[0] if isinstance(address, str) else ""
    return Path(file).expanduser().resolve() if file.endswith(".py") else None


def run_script(file: Path, name: str, afresh: bool = False) -> ModuleType:
    """The file as a module of that name. It and its helpers stay in the process."""
    if file not in _modules:
        # The modules beside the file win over those of any other local folder, such as the working one.
        folders = [Path(entry).resolve() for entry in sys.path]
        local = [at for at, folder in enumerate(folders) if folder.is_dir() and not is_library(folder)]
        sys.path.insert(min(local, default=len(sys.path)), str(file.parent))
    if file not in _modules or afresh:
        spec = spec_from_file_location(name, file)
        assert spec and spec.loader
        module = sys.modules[name] = module_from_spec(spec)
        if afresh:  # cached bytecode would miss an edit of the same size within the same second
            exec(compile(file.read_bytes(), file, "exec"), vars(module))
        else:
            spec.loader.exec_module(module)
        _modules[file] = module
    return _modules[file]
