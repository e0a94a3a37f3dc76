"""The ways in which a user's function can be run."""

import pickle


def opaque(function):
    """The same function, behind a step that no compiler can follow."""
    return lambda *inputs: pickle.loads(pickle.dumps(function(*inputs)))


ROUTES = {  # what to do to the function, the keywords, and whether the result is compiled
    "compiled": (lambda function: function, {"compile": True}, True),
    "compile=False": (lambda function: function, {"compile": False}, False),
    "untraceable": (opaque, {}, False),
    "vectorized": (lambda function: function, {"vectorized": True}, True),
    "vectorized in Python": (opaque, {"vectorized": True}, False),
}
