"""Where a compiler finds janusmon's headers."""

from janusmon.capture.installed import agent_path


def include_dir() -> str:
    """The folder that holds janusmon.h."""
    return str(agent_path("include"))
