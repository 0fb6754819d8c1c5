"""Both tasks through `Processor`, in one process and without Ray.

python in_memory.py SOURCE
"""

import sys
from itertools import islice

from limner.cluster.storage import open_store
from limner.pipelines import Processor
from limner.pipelines.listing import list_photos

processor, listing = Processor(), list_photos(open_store(sys.argv[1]))
files = (listing.store.read(entry.key) for entry in listing.photos)
while batch := list(islice(files, 32)):
    if errors := processor({"bytes": batch})["error"].drop_null().to_pylist():
        raise SystemExit(errors[0])
