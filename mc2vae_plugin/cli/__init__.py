"""The `mc2vae` command. Each subcommand imports what it needs only when it runs."""

from functools import partial

import click

from mc2vae_plugin.cli import demo, discover, saved
from mc2vae_plugin.cli.failures import Program
from mc2vae_plugin.progress import heartbeat


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mc2vae-plugin")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Find the causal graph between the channels of multi-channel data.

    Start with `mc2vae demo`, then run `mc2vae discover` on your files. The other commands work
    on a result that it saved.
    """
    ctx.with_resource(heartbeat(partial(click.echo, err=True)))


for command in (
    demo.demo,
    discover.discover,
    saved.show,
    saved.report,
    saved.effect,
    saved.encode,
    saved.impute,
    saved.counterfactual,
):
    main.add_command(command)
