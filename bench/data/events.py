"""Events sorted by group and then by time, so that counting those before a moment is a binary search."""

import numpy as np

from bench.data.ragged import offsets_of, pair_keys, places_in, searched

_SECONDS = (1 << 32) - 1
"""The span that a key has room for: 136 years."""


class Events:
    """Groups are numbers from 0. A question about group -1 finds nothing."""

    def __init__(self, keys: np.ndarray, origin: int, weights: np.ndarray | None = None) -> None:
        """`keys` come from `keys_of`, and are sorted in place. Weights are whole numbers, so sums are exact."""
        self._origin, self._running = origin, None if weights is None else offsets_of(weights[np.argsort(keys)])
        keys.sort()
        self.keys = keys
        groups = int(keys[-1] >> 32) + 1 if len(keys) else 0
        self._starts = np.searchsorted(keys, np.arange(groups + 1) << 32)

    @staticmethod
    def keys_of(groups: np.ndarray, times: np.ndarray, origin: int) -> np.ndarray:
        return pair_keys(groups, np.clip(times - origin, 0, _SECONDS))

    def start(self, groups: np.ndarray) -> np.ndarray:
        return self._starts[np.clip(groups, 0, len(self._starts) - 1)]

    def end(self, groups: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The place after the group's last event from strictly before the time."""
        return searched(self.keys, self.keys_of(groups, times, self._origin))

    def before(self, groups: np.ndarray, times: np.ndarray) -> np.ndarray:
        return self.end(groups, times) - self.start(groups)

    def between(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The number of events between these places, or their weight."""
        return ends - starts if self._running is None else self._running[ends] - self._running[starts]

    def times(self, places: np.ndarray) -> np.ndarray:
        return (self.keys[places] & _SECONDS) + self._origin


class PairEvents(Events):
    """Each group is a pair of numbers, such as a reader and an article."""

    def __init__(self, pairs: np.ndarray, times: np.ndarray, origin: int) -> None:
        self._pairs, groups = np.unique(pairs, return_inverse=True)
        super().__init__(self.keys_of(groups, times, origin), origin)

    def groups(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """-1 for a pair that has no event."""
        return places_in(self._pairs, pair_keys(first, second))
