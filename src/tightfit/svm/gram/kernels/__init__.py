"""The built-in kernels, one in each file. ``kernel="name"`` is the one in ``name.py``.

A new kernel needs its file and no other edit: see ``formulas.define``, and ``rbf.py`` for a model.
"""

import pkgutil

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))
