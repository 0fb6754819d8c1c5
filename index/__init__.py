"""The bank of an artist's photos and sketches, and the search for its patches. No Ray, no S3, no torch."""
