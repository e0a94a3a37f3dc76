"""Random whole numbers: uniform ones, weighted choices and permutations."""

from buffon.compiler.graph import INT, WORD, Shape
from buffon.compiler.values import Value, cast, elementwise
from buffon.random.bits import Bits
from buffon.random.looping import by_rejection

_LOW = 2**32 - 1


def _high_word(a: Value, b: Value) -> Value:
    """The top half of a 128-bit product, from the 32-bit products that vector units have."""
    a0, a1, b0, b1 = a & _LOW, a >> 32, b & _LOW, b >> 32
    middle = a1 * b0 + (a0 * b0 >> 32)
    return a1 * b1 + (middle >> 32) + ((middle & _LOW) + a0 * b1 >> 32)


def below(rng: Bits, shape: Shape, count: Value) -> Value:
    """Exactly uniform on `range(count)`, by Lemire's (2019) multiplication."""

    def propose(shape: Shape, count: Value) -> tuple[Value, Value, Value]:
        word = rng.bits(shape)
        rest = word * count
        return word, rest, rest < count

    def rejects(_: Value, rest: Value, count: Value) -> Value:
        return rest < elementwise("fmod", ~count + 1, count)

    count = cast(count, WORD)
    return cast(_high_word(by_rejection(propose, rejects, shape, (count,)), count), INT)
