"""`--config`: a YAML file that gives any of a command's arguments and options. Flags override it."""

import difflib
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..cluster.storage import read_file
from ..pipelines.errors import UsageError, as_limner_errors
from .exits import one_line_errors

if TYPE_CHECKING:
    import yaml

FORMAT_VERSION = 1
_VERSION_KEY = "version"
_NOTHING = "tag:yaml.org,2002:null"


def _entries(location: str) -> "list[tuple[yaml.Node, yaml.Node]]":
    """As nodes, whose text is as typed: YAML's own types would make 8 of a folder called 010."""
    import yaml

    with as_limner_errors():
        data = read_file(location)
    try:
        root = yaml.compose(data, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{location}{line}: not YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise UsageError(f"{location}: not YAML: {str(error).splitlines()[0]}; save it as UTF-8") from error
    if root is None:
        return []
    if not isinstance(root, yaml.MappingNode):
        raise UsageError(f"{location}: a job file has a 'key: value' on each line")
    return root.value


def _value(node: "yaml.Node", parameter: Any, context: typer.Context) -> Any:
    """What the parameter would make of the same text on the command line."""
    parts = node.value if node.id == "sequence" else [node]
    if any(part.id != "scalar" for part in parts):
        raise typer.BadParameter("it takes nothing nested")
    texts = [part.value for part in parts]
    if parameter.nargs == -1 or parameter.multiple:
        return parameter.process_value(context, texts)
    if len(texts) != 1 and parameter.metavar != "LIST":
        raise typer.BadParameter("it takes one value, not a list")
    return parameter.process_value(context, ",".join(texts))


@one_line_errors()
def _use_as_defaults(context: typer.Context, option: typer.CallbackParam, location: str | None) -> str | None:
    if location is None:
        return None
    parameters = {
        one.opts[0].lstrip("-").replace("_", "-").lower(): one
        for one in context.command.params
        if one is not option
    }
    context.default_map, seen = {}, set()
    for key, node in _entries(location):
        where, name = f"{location}, line {key.start_mark.line + 1}", str(key.value).replace("_", "-")
        if name in seen:
            raise UsageError(f"{where}: '{key.value}' is given twice")
        seen.add(name)
        if name == _VERSION_KEY:
            if node.value != str(FORMAT_VERSION):
                raise UsageError(f"{where}: this Limner reads job files of version {FORMAT_VERSION} only")
        elif name not in parameters:
            near = difflib.get_close_matches(name.lower(), [*parameters, _VERSION_KEY], n=1)
            hint = f"did you mean '{near[0]}'?" if near else f"the keys are {', '.join(parameters)}"
            raise UsageError(f"{where}: unknown key '{key.value}'; {hint}")
        elif node.tag != _NOTHING:
            try:
                context.default_map[parameters[name].name] = _value(node, parameters[name], context)
            except typer.BadParameter as error:
                raise UsageError(f"{where}: {name}: {error.message or 'it is empty'}") from error
    return location


# A command takes it as `config: JobFile = None`, and need not look at it.
JobFile = Annotated[
    str | None,
    typer.Option(
        "--config",
        metavar="YAML",
        help="A job file with any of the arguments and options. Flags override it.",
        callback=_use_as_defaults,
        is_eager=True,
    ),
]
