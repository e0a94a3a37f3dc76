"""Monte Carlo for plain NumPy functions, compiled to vector code, with error bars that hold."""

from buffon import diagnostics
from buffon.diagnostics.verdict import ReliabilityWarning
from buffon.integration.calls import expect, integrate, simulate
from buffon.integration.importance import importance
from buffon.integration.probability import probability
from buffon.mcmc.constraints import ordered, simplex
from buffon.mcmc.enumeration import Enumerate
from buffon.mcmc.evolution import DifferentialEvolution
from buffon.mcmc.gibbs import gibbs
from buffon.mcmc.metropolis import Independence, Metropolis
from buffon.mcmc.nuts import NUTS
from buffon.mcmc.random_walk import RandomWalk
from buffon.mcmc.sample import sample
from buffon.mcmc.slice import Slice
from buffon.mcmc.tempering import Tempering
from buffon.random.resampling import resample
from buffon.results.chains import Chains
from buffon.results.estimate import Estimate
from buffon.results.weighted import Weighted
from buffon.runtime.advice import PerformanceWarning
from buffon.runtime.compiled import Compiled, compile

__all__ = [
    "NUTS",
    "Chains",
    "Compiled",
    "DifferentialEvolution",
    "Enumerate",
    "Estimate",
    "Independence",
    "Metropolis",
    "PerformanceWarning",
    "RandomWalk",
    "ReliabilityWarning",
    "Slice",
    "Tempering",
    "Weighted",
    "compile",
    "diagnostics",
    "expect",
    "gibbs",
    "importance",
    "integrate",
    "ordered",
    "probability",
    "resample",
    "sample",
    "simplex",
    "simulate",
]
