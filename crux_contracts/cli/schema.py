"""`crux-contracts schema`"""

from pathlib import Path

import click

from crux_contracts.cli.common import write_output
from crux_contracts.errors import CannotJudge


@click.command("schema")
@click.argument("name", required=False)
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    help="Write to this file. Without NAME, write every schema into this folder.",
)
def command(name: str | None, output: Path | None) -> int:
    """Print the JSON Schema of the format NAME, or list the formats.

    NAME may also be what a document has as its `schema`, such as crux-project/v1.
    """
    from crux_contracts.model.formats import FORMATS
    from crux_contracts.model.schemas import schema_file, schema_text
    from crux_contracts.model.wording import did_you_mean

    if name is not None:
        by_name = {key: format for format in FORMATS for key in (format.name, *format.schemas)}
        if name not in by_name:
            message = f"there is no format `{name}`{did_you_mean(name, by_name)}"
            raise CannotJudge(message, "`crux-contracts schema` lists them.")
        write_output(schema_text(by_name[name]), output)
    elif output is not None:
        for format in FORMATS:
            write_output(schema_text(format), output / schema_file(format))
    else:
        width = max(len(format.name) for format in FORMATS)
        for format in FORMATS:
            click.echo(f"{format.name:{width}}  {', '.join(format.schemas) or '(no schema key)'}")
    return 0
