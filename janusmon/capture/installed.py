"""Where the wheel put what runs inside the watched program."""

from importlib.util import find_spec
from pathlib import Path

from janusmon.model.errors import CannotStart


def agent_path(name: str) -> Path:
    """A file or folder that CMakeLists.txt installs among the agents."""
    # The extension is the landmark: in an editable install the sources are somewhere else.
    spec = find_spec("janusmon._native")
    if spec is None or spec.origin is None:
        raise CannotStart("this janusmon was installed without its agent; install it again")
    return Path(spec.origin).resolve().parent / "_agents" / name
