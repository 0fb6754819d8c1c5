"""The choices that a job offers. It imports nothing, so the command's help can show them at once."""

TASKS = ("sketch", "upscale")
ENGINES = ("fast",)
