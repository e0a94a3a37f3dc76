"""Monte Carlo for plain NumPy functions, compiled to vector code, with error bars that hold."""

from buffon.runtime.compiled import Compiled, compile

__all__ = ["Compiled", "compile"]
