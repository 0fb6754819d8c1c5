"""Where work runs and where files live: Ray, pool sizes, folders and S3."""
