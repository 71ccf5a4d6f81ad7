"""Convert touch forces to debounced bits."""

from crawler.jit import inline_kernel
from crawler.physics.buffers import StepBuffers

FILTER_STATE_FIELDS = ["pressed", "bit", "pending_steps"]


@inline_kernel
def has_elapsed(step_count: int, seconds: float, timestep: float) -> bool:
    """Return whether `step_count` physics steps reach `seconds`, rounded to at least one step."""
    return step_count > 0 and (step_count + 0.5) * timestep >= seconds


@inline_kernel
def update_touch_bits(buffers: StepBuffers, timestep: float) -> bool:
    """Apply force hysteresis and then a debounce. Return whether any bit flipped."""
    parameters = buffers.parameters[0]
    has_flipped = False
    for index, foot in enumerate(buffers.feet):
        threshold = parameters.touch_off if foot.pressed else parameters.touch_on
        force = buffers.sensordata[foot.sensor] if foot.sensor >= 0 else buffers.foot_forces[index]
        foot.pressed = force > threshold
        foot.pending_steps = foot.pending_steps + 1 if foot.pressed != foot.bit else 0
        if has_elapsed(foot.pending_steps, parameters.debounce_seconds, timestep):
            foot.bit, foot.pending_steps = foot.pressed, 0
            has_flipped = True
    return has_flipped
