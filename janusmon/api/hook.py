"""Makes the start-up hook's package importable, in a program that janus did not start."""

import sys
from importlib.util import module_from_spec, spec_from_file_location

from janusmon.capture.installed import agent_path


def load_hook() -> None:
    if "_janus_hook" not in sys.modules:
        spec = spec_from_file_location("_janus_hook", agent_path("hook/_janus_hook/__init__.py"))
        assert spec is not None and spec.loader is not None
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules.setdefault("_janus_hook", module)
