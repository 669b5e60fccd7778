"""The options of every command that runs a program."""

from dataclasses import dataclass, replace
from functools import partial

import click

from janusmon.backends import backends
from janusmon.backends.protocol import Switch
from janusmon.cli.options.bundling import Decorator, bundle
from janusmon.cli.options.quantities import (
    parse_interval,
    parse_keep,
    parse_metrics,
    parse_overhead,
)

_TRAILING_FLAG = "--real-time-profile"
_TRAILING_OPTIONS = ("--metrics", "--profile-interval", "--profile-output")


@dataclass(frozen=True)
class Capturing:
    """What the user asked to have collected, and where it should go."""

    metrics: tuple[str, ...]
    status_lines: bool
    interval_ns: int
    output: str | None
    force: bool
    title: str | None
    keep_bytes: int | None
    max_overhead: float | None  # a share of the time
    switches: dict[str, bool | str]  # those of the backends, by option
    with_stack: bool
    record_shapes: bool
    profile_memory: bool
    prometheus: str | None

    def only(self, metrics: tuple[str, ...]) -> "Capturing":
        return replace(self, metrics=tuple(each for each in self.metrics if each in metrics))


def _option(switch: Switch) -> Decorator:
    """The values of all such options are gathered in `switches`."""

    def gather(context: click.Context, _option: click.Parameter, value: bool | str) -> None:
        context.params.setdefault("switches", {})[switch.option] = value

    flag, text, choices = switch
    option = partial(click.option, flag, help=text, callback=gather, expose_value=False)
    if choices:
        return option(type=click.Choice(choices), default=choices[0])
    return option(is_flag=True)


capturing_options = bundle(
    "capturing",
    Capturing,
    click.option(
        "--metrics",
        default="all",
        metavar="NAME,...",
        type=parse_metrics,
        help="What to collect: kernel_time, transfer_bw, device_util, memory, host, ranges, ops, "
        "warps. Default: all.",
    ),
    click.option(
        _TRAILING_FLAG,
        "status_lines",
        is_flag=True,
        help="No UI; print a status line on stderr every interval.",
    ),
    click.option(
        "--profile-interval",
        "interval_ns",
        default="100ms",
        metavar="TIME",
        type=parse_interval,
        help="How often to sample and deliver. Default: 100ms.",
    ),
    click.option(
        "--profile-output",
        "-o",
        "output",
        metavar="FILE",
        help="Where to record; %h is the host and %r the rank. A name ending in .json also gives "
        "a Chrome trace. Default: janus-PROGRAM-TIME.janus.",
    ),
    click.option("--force", is_flag=True, help="Replace an existing output."),
    click.option("--title", metavar="TEXT", help="Record this in place of the command line."),
    click.option(
        "--keep",
        "keep_bytes",
        metavar="SIZE",
        type=parse_keep,
        help="Keep only the newest SIZE of the recording, such as 2GB.",
    ),
    click.option(
        "--max-overhead",
        metavar="PERCENT",
        type=parse_overhead,
        help="Trace only as many whole steps as slow the program by this much, such as 1%.",
    ),
    *(_option(switch) for backend in backends() for switch in backend.switches),
    click.option("--with-stack", is_flag=True, help="Sample Python stacks."),
    click.option("--record-shapes", is_flag=True, help="Record PyTorch operators' input shapes."),
    click.option("--profile-memory", is_flag=True, help="Record PyTorch's memory use."),
    click.option(
        "--prometheus", metavar="[HOST:]PORT", help="Serve metrics; on loopback by default."
    ),
)


def default_capturing() -> Capturing:
    """As when no option is given."""
    command = click.command()(capturing_options(lambda capturing: capturing))
    found: Capturing = command.invoke(command.make_context("", []))
    return found


program_argument = click.argument(
    "program", metavar="[--] PROGRAM [ARG]...", nargs=-1, required=True, type=click.UNPROCESSED
)


class ProgramCommand(click.Command):
    """All after the program is the program's, but for four of our options at the very end."""

    allow_interspersed_args = False

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        found = self.make_parser(ctx).parse_args(list(args))[0].get("program")
        start = len(args) - (len(found) if isinstance(found, tuple) else 0)
        if start < len(args) and args[start - 1 : start] != ["--"]:
            end = _end_of_program(args, start)
            args = [*args[:start], *args[end:], "--", *args[start:end]]
        return super().parse_args(ctx, args)


def _end_of_program(args: list[str], start: int) -> int:
    end = len(args)
    while end - start > 1:
        name, equals, _ = args[end - 1].partition("=")
        if args[end - 1] == _TRAILING_FLAG or (equals and name in _TRAILING_OPTIONS):
            end -= 1
        elif end - start > 2 and args[end - 2] in _TRAILING_OPTIONS and not name.startswith("-"):
            end -= 2
        else:
            break
    return end
