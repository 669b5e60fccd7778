"""Text that the user typed, matched against names."""

import numpy as np

from janusmon.model.catalog import Catalog
from janusmon.model.events import Mask
from janusmon.model.text.names import short_name


class Pattern:
    """Matches any name that contains the text, in any case; or, if exact, that name alone."""

    def __init__(self, text: str, exact: bool = False) -> None:
        self.text = text
        self._exact = exact
        self._folded = text.casefold()
        self._known: Mask = np.zeros(0, dtype=np.bool_)

    def matches(self, name: str) -> bool:
        if self._exact:
            return name == self.text
        return self._folded in name.casefold() or self._folded in short_name(name).casefold()

    def names(self, catalog: Catalog) -> Mask:
        """Whether each name matches, to index with a `name` column."""
        known = self._known
        if fresh := catalog.names[len(known) :]:
            known = self._known = np.append(known, [self.matches(name) for name in fresh])
        return known
