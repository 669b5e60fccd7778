"""A card's sensors. Their numbers differ from card to card, so they are chosen by label."""

from pathlib import Path

from janusmon.backends.drm.cards import Card, names_in, read_number, read_text


class Hwmon:
    def __init__(self, card: Card) -> None:
        parent = card.folder / "device/hwmon"
        # i915 adds folders named i915_gtN, which count only a part of the card.
        own = (x for x in sorted(names_in(parent)) if "_gt" not in read_text(parent / x / "name"))
        self._folder = parent / next(own, "hwmon0")
        self._channels = {
            read_text(self._folder / name): name.removesuffix("_label")
            for name in names_in(self._folder)
            if name.startswith(("temp", "freq")) and name.endswith("_label")
        }

    def file(self, name: str) -> Path:
        return self._folder / name

    def labelled(self, *labels: str, per: float) -> float | None:
        """The reading of the first of these channels that has one."""
        found = (self._channels[label] for label in labels if label in self._channels)
        return read_number(*(self.file(f"{channel}_input") for channel in found), per=per)

    def limit_watts(self, *names: str) -> float | None:
        """The first of these limits that is set. One that is switched off reads 0."""
        return next(filter(None, (read_number(self.file(x), per=1e6) for x in names)), None)
