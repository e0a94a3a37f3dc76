"""Vector versions of the functions in a C maths library, with IEEE results at every edge.

The tests hold them to these errors against mpmath, in units in the last place:

| ulp | functions |
| --- | --- |
| 1 | `exp` |
| 2 | `expm1`, `log`, `log1p`, `pow`, `sin`, `cos`, `arctan`, `erf` |
| 3 | `tanh` |
| 8 | `erfc`, `erfcx`; `lgamma` and `digamma` of positive numbers |

For negative numbers the last two are within 1e-14 times the larger of 1 and the result.
Polynomials were fitted with `mpmath.chebyfit`; rational functions interpolate mpmath's values.
"""
