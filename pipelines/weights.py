"""Fetches the weights that a user names, or else the shipped ones."""

from ..cluster.storage import Location, read_file
from ..models.weights import shipped
from ..models.weights.format import WeightsError, describe
from .errors import UsageError

_ARCHITECTURES = {"sketch": "sketch-net", "upscale": "compact-generator"}


def fetch_weights(task: str, location: Location | None) -> bytes:
    if location is None:
        return shipped(task)
    data = read_file(location)
    try:
        describe(data, _ARCHITECTURES[task])
    except WeightsError as error:
        raise UsageError(f"{location}: {error}") from error
    return data
