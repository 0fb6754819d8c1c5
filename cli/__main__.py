"""`python -m limner.cli`, for where the package can be imported but its command is not on the path."""

from .main import app

app(prog_name="limner")
