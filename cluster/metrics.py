"""A run's counters, among those that Ray exports to Prometheus."""

from collections.abc import Mapping

from ray.util.metrics import Counter


class Counters:
    """Counters of one `name` that differ in a `label`. Ray calls them `ray_limner_NAME_total`."""

    def __init__(self, name: str, label: str, description: str) -> None:
        self._counter, self._label = Counter(f"limner_{name}", description, (label,)), label

    def add(self, amounts: Mapping[str, float]) -> None:
        for kind, amount in amounts.items():
            if amount > 0:  # Ray refuses zero.
                self._counter.inc(amount, {self._label: kind})
