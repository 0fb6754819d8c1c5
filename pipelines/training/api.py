"""The trainings that users can start."""

from collections.abc import Sequence

from ...cluster.storage import Location, open_store
from ..errors import UsageError, as_limner_errors
from ..listing import Listing, list_photos
from ..pretrained import fetch_resnet
from ..weights import fetch_weights
from .launch import Listener, Trained, launch
from .settings import CONTENT_SCHEDULE, SKETCH_SCHEDULE, Fcgan, Resources, Schedule
from .sources import ContentSource, FcganSource, SketchSource


def _listing(location: Location) -> Listing:
    return list_photos(open_store(location))


@as_limner_errors()
def train_fcgan(
    photos: Sequence[Location],
    out: Location,
    *,
    fcgan: Fcgan | None = None,
    schedule: Schedule | None = None,
    resources: Resources | None = None,
    start_from: Location | None = None,
    listener: Listener = print,
) -> Trained:
    """Train the enlarger on folders of sharp photos. Calling it again with the same `out` resumes."""
    start = fetch_weights("upscale", start_from) if start_from else None
    fcgan = fcgan or Fcgan()
    source = FcganSource([_listing(folder) for folder in photos], fcgan, start)
    return launch(
        source, open_store(out), schedule or fcgan.usual_schedule, resources or Resources(), listener
    )


@as_limner_errors()
def train_content(
    photos: Location,
    sketches: Location,
    out: Location,
    *,
    schedule: Schedule = CONTENT_SCHEDULE,
    resources: Resources | None = None,
    start_from: Location | None = None,
    listener: Listener = print,
) -> Trained:
    """Train the pcf engine's content network on aligned photos and sketches, paired by name."""
    start = fetch_weights("content", start_from) if start_from else None
    source = ContentSource(_listing(photos), _listing(sketches), start)
    return launch(source, open_store(out), schedule, resources or Resources(), listener)


@as_limner_errors()
def train_sketch(
    photos: Location,
    sketches: Location,
    out: Location,
    *,
    masks: Location | None = None,
    unpaired: Location | None = None,
    unpaired_masks: Location | None = None,
    resnet: Location = "resnet18-tv",
    schedule: Schedule = SKETCH_SCHEDULE,
    resources: Resources | None = None,
    start_from: Location | None = None,
    listener: Listener = print,
) -> Trained:
    """Train the sketch network on aligned photos and an artist's sketches of them, paired by name.

    `masks` (white on the person) are more exact than the sketches' outlines, which serve otherwise.
    `unpaired` photos, with `unpaired_masks`, show it faces unlike the pairs'. `resnet`, for the loss,
    can be a file. Calling it again with the same `out` resumes.
    """
    if bool(unpaired) != bool(unpaired_masks):
        raise UsageError("unpaired photos and unpaired masks go together; give both or neither")
    source = SketchSource(
        [_listing(location) for location in (photos, sketches, masks) if location is not None],
        [_listing(location) for location in (unpaired, unpaired_masks) if location],
        fetch_resnet(resnet),
        fetch_weights("sketch", start_from) if start_from else None,
    )
    return launch(source, open_store(out), schedule, resources or Resources(), listener)
