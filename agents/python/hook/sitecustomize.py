"""Starts janusmon's hook in any Python that has this folder on PYTHONPATH.

This file must parse in every Python, because the watched program may start an old one.
"""

import os
import sys

if sys.hexversion >= 0x030800F0:
    import _janus_hook

    _janus_hook.install()

# Leave sys.path as the program expects it, and run the sitecustomize that this one shadows.
_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _here]
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as _error:
    if getattr(_error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)
