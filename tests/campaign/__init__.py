"""A seeded campaign of small, awkward problems, judged by oracles that share no code with tightfit.

From the root of the repository::

    PYTHONPATH=tests python -m campaign --problems 10000 --seed 1
    PYTHONPATH=tests python -m campaign --seed 1 --only 4711

A family is a function that draws one problem from a ``Trial``, solves it through ``trial.solve``,
scores the answer in plain NumPy and hands that to ``trial.judge``. An oracle need not be exact. It
finds a feasible point, whose objective no true bound can pass, or it works out the bound of a dual
point afresh. A weak oracle can therefore miss a fault, but cannot invent one.
"""
