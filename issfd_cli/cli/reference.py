"""Write the command reference: python -m issfd_cli.cli.reference > docs/commands.md"""

import click

from issfd_cli.cli.main import cli

_HEAD = """# Commands

Generated from the options by `python -m issfd_cli.cli.reference > docs/commands.md`.
"""


def reference() -> str:
    root = click.Context(cli, info_name="issfd", terminal_width=96, **cli.context_settings)
    return "\n".join([_HEAD, *_sections(root)])


def _sections(context: click.Context) -> list[str]:
    command = context.command
    sections = [f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"]
    for name, inner in command.commands.items() if isinstance(command, click.Group) else ():
        sections += _sections(click.Context(inner, context, name))
    return sections


if __name__ == "__main__":
    click.echo(reference(), nl=False)
