"""What the backends of AMD and Intel have in common."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from janusmon.backends.drm.cards import cards
from janusmon.backends.protocol import Backend, Sampler, Surveyor, Switches

if TYPE_CHECKING:
    from janusmon.backends.drm.sampler import CardSampler


class DrmBackend(Backend):
    """Its gauges come from the kernel's files. With no card, nothing is imported or started."""

    drivers: tuple[str, ...]

    def samplers(self, switches: Switches) -> Iterable[Callable[[], Sampler]]:
        return self._makers()

    def surveyors(self) -> Iterable[Callable[[], Surveyor]]:
        return self._makers()

    def _makers(self) -> list[Callable[[], "CardSampler"]]:
        if not (found := cards(self.drivers)):
            return []
        from janusmon.backends.drm.sampler import CardSampler

        return [partial(CardSampler, found, self.name)]
