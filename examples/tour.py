"""A tour of the methods, on problems with exact answers. Each has its own script beside this one."""

import bivariate_normal
import coal
import darts
import eight_schools
import five_weights
import ising
import pumps
import rare_event
import small_humps
import two_humps
from report import Row, main
from scipy import stats

import buffon

PROBLEMS = {
    "darts": darts,
    "small humps": small_humps,
    "two humps": two_humps,
    "five weights": five_weights,
    "bivariate normal": bivariate_normal,
    "pumps": pumps,
    "Ising": ising,
    "eight schools": eight_schools,
    "coal": coal,
    "rare events": rare_event,
}


def one_liners():
    moment = buffon.expect(lambda z: z**4, stats.norm(), method="mc", rng=1)
    sevens = buffon.simulate(lambda rng: rng.integers(1, 7) + rng.integers(1, 7) == 7, rng=1)
    return [Row("normal: mean of z⁴", "expect", moment, 3), Row("two dice: P(7)", "simulate", sevens, 1 / 6)]


def solve():
    rows, figures = one_liners(), {}
    for name, problem in PROBLEMS.items():
        its_rows, its_figures = problem.solve()
        rows += [row._replace(quantity=f"{name}: {row.quantity}") for row in its_rows]
        figures |= its_figures
    return rows, figures


if __name__ == "__main__":
    main(solve, __doc__)
