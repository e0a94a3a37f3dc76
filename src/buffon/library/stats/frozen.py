"""What stands for one of SciPy's frozen distributions in a trace."""

from typing import NoReturn

from buffon.compiler.tracing import Untraceable


class Frozen:
    """A distribution whose parameters may be traced. Its public methods are those of SciPy's that compile."""

    name: str

    def __getattr__(self, attribute: str) -> NoReturn:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        raise Untraceable(f".{attribute} of {self.name} is not compiled")
