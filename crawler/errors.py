"""The exceptions of this package."""


class CrawlerError(Exception):
    """Base class. The message names the cause and the fix."""


class ModelError(CrawlerError, ValueError):
    """The robot file cannot be used."""


class UnstablePhysicsError(CrawlerError, RuntimeError):
    """MuJoCo diverged, ran out of memory or raised a fatal error, so the step has no result."""


class NoGraphicsError(CrawlerError, RuntimeError):
    """No OpenGL back end or no display is available."""
