"""Finds where a JSON value ends, and mends what profilers fail to escape."""

import re

from janusmon.importers.input import Unreadable

MAX_DEPTH = 1000

STRING = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
# A quote that no delimiter follows was never escaped, so the scan stops there.
_FLAT = re.compile(rb'[^"{}\[\]]*+(?:%s(?=\s*+[,:}\]])[^"{}\[\]]*+){0,500}' % STRING, re.S)
_SCALAR = re.compile(rb"%s|[-+.\w]++" % STRING, re.S)
_OPEN_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+(?:\\|"\s*+)?\Z', re.S)
_MENDABLE = re.compile(rb"%s|[-+]?\b(?i:nan|inf|infinity)\b" % STRING, re.S)
_ESCAPE = re.compile(r'\\(u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u[0-9a-fA-F]{4}|["\\/bfnrt])?')
_CONTROL = re.compile(r"[\x00-\x1f]")
_CLOSER = {ord("{"): ord("}"), ord("["): ord("]")}


class Malformed(Exception):
    """The bytes are not JSON."""

    def __init__(self, reached: int = 0) -> None:
        self.reached = reached  # the offset at which that was found


class Short(Malformed):
    """The bytes end inside the value."""


class TooDeep(Unreadable):
    def __init__(self) -> None:
        super().__init__(f"nests JSON too deeply; the limit is about {MAX_DEPTH:,} levels")


def value_end(data: bytes, start: int) -> int:
    """The offset after the value at `start`. Checks quotes and brackets, and little else."""
    if start >= len(data):
        raise Short(start)
    if data[start] not in _CLOSER:
        scalar = _SCALAR.match(data, start)
        if scalar and scalar.end() < len(data):
            return scalar.end()
        raise Short(len(data)) if scalar or data.startswith(b'"', start) else Malformed(start)
    closers = [_CLOSER[data[start]]]
    at = start + 1
    while closers:
        flat = _FLAT.match(data, at)
        assert flat is not None
        if flat.end() == len(data):
            raise Short(len(data))
        stop = data[flat.end()]
        if stop == ord('"') and flat.end() > at:
            at = flat.end()
            continue
        if stop == ord('"'):
            raise Short(len(data)) if _OPEN_STRING.match(data, at) else Malformed(at)
        if stop in _CLOSER:
            if closers[-1] == ord("}") and not flat[0].rstrip().endswith(b":"):
                raise Malformed(flat.end())
            closers.append(_CLOSER[stop])
            if len(closers) > MAX_DEPTH:
                raise TooDeep
        elif stop != closers.pop():
            raise Malformed(flat.end())
        at = flat.end() + 1
    return at


def mend(value: bytes) -> bytes:
    """Make valid JSON of stray bytes, control characters, backslashes, NaN and infinity."""
    return _MENDABLE.sub(_mend_token, value)


def _mend_token(token: re.Match[bytes]) -> bytes:
    if not token[0].startswith(b'"'):
        return b"null"
    text = token[0][1:-1].decode(errors="replace")
    if "" in _ESCAPE.findall(text):
        # One backslash that escapes nothing shows that none was meant to: a Windows path.
        text = text.replace("\\", "\\\\").replace('"', '\\"')
    else:
        text = _ESCAPE.sub(_without_lone_surrogate, text)
    return b'"%s"' % _CONTROL.sub(lambda char: f"\\u{ord(char[0]):04x}", text).encode()


def _without_lone_surrogate(escape: re.Match[str]) -> str:
    lone = len(escape[1]) == 5 and 0xD800 <= int(escape[1][1:], 16) <= 0xDFFF
    return "\ufffd" if lone else escape[0]
