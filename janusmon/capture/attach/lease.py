"""The file whose being open keeps the agent tracing. agents/attach/attach.c is the other side."""

import os
from collections.abc import Mapping


class Lease:
    """It holds the settings, and each agent adds a line that names its thread."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        entries = [os.fsencode(f"{name}={value}") for name, value in settings.items()]
        content = b"\0".join([*entries, b"", b""])
        self._file = os.memfd_create("janusmon-lease")
        os.write(self._file, content)
        self._signatures_at = len(content)
        self._named = os.dup(self._file)
        self.path = f"/proc/{os.getpid()}/fd/{self._named}"

    def holders(self) -> set[int]:
        """The processes that are being traced, or have yet to notice that it was revoked."""
        size = os.fstat(self._file).st_size
        threads = os.pread(self._file, size, self._signatures_at).decode().split("\n")[:-1]
        return {int(each.partition("/")[0]) for each in threads if os.path.exists(f"/proc/{each}")}

    def revoke(self) -> None:
        """Its number stays taken, so that a loader still at work finds no later lease there."""
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), self._named, inheritable=False)

    def close(self) -> None:
        os.close(self._named)
        os.close(self._file)
