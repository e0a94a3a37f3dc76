"""`scipy.special`."""

import functools

from buffon.compiler.table import implements
from buffon.compiler.values import elementwise

_PRIMITIVES = {"gammaln": "lgamma", "digamma": "digamma", "erf": "erf", "erfc": "erfc", "erfcx": "erfcx"}

for _name, _primitive in _PRIMITIVES.items():
    implements("scipy.special", _name)(functools.partial(elementwise, _primitive))
