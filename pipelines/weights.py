"""Fetches the weights that a user names, or else the shipped ones."""

from ..cluster.storage import Location, read_file
from ..models.weights import shipped
from ..models.weights.format import WeightsError, describe
from .errors import UsageError

SHIPPED = "shipped"  # In place of a location, the package's own weights.
_ARCHITECTURES = {
    "sketch": ["sketch-net"],
    "content": ["content-net"],
    "upscale": ["compact-generator", "paper-generator"],
}


def fetch_weights(name: str, location: Location | None, *also: str) -> bytes:
    """A user's file may be for the network `name`, or for one of those named `also`."""
    if location is None or location == SHIPPED:
        return shipped(name)
    data = read_file(location)
    try:
        describe(data, *(kind for one in (name, *also) for kind in _ARCHITECTURES[one]))
    except WeightsError as error:
        raise UsageError(f"{location}: {error}") from error
    return data
