"""The paper's task: walk along +x with the base's yaw constrained."""

from crawler.tasks.base import Task, register_task


class GuidedTask(Task):
    """The paper's observation has no heading, so without the constraint a robot walks circles."""

    constrains_yaw = True


register_task("guided", GuidedTask)
