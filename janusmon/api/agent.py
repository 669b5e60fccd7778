"""The extension, or what stands in its place where janusmon only reads recordings."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from janusmon import _native as native
else:
    try:
        from janusmon import _native as native
    except ImportError:
        from janusmon.api import absent as native

__all__ = ["native"]
