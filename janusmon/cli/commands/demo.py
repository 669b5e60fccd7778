"""janus demo"""

import click

from janusmon.cli.options.capturing import Capturing, capturing_options
from janusmon.cli.options.viewing import Viewing, viewing_options
from janusmon.cli.running.launching import Program
from janusmon.cli.running.with_ui import monitor
from janusmon.demo.choice import choose
from janusmon.model.facts import Notice


@click.command()
@click.option(
    "--seconds",
    type=click.FloatRange(min=0, min_open=True),
    default=12,
    help="How long to run; it always gets past its first stall. Default: 12.",
)
@capturing_options
@viewing_options
def command(seconds: float, capturing: Capturing, viewing: Viewing) -> int:
    """Watch janus find the stall in a real pipeline, on the best device here.

    The pipeline filters video frames, and stops to save a checkpoint every twenty frames. It runs
    on CUDA through CuPy, else on OpenCL through pyopencl, else with NumPy on the CPU.
    """
    choice = choose()
    program = Program(
        [*choice.command, str(seconds)],
        name="demo",
        environment=choice.environment,
        notices=[Notice(f"The demo runs on {choice.device}.")],
    )
    return monitor(program, capturing, viewing)
