"""cmfrec and Surprise, in their own environment: ``python peers.py FOLDER PEER``.

The folder holds raw little-endian arrays. The peer fits ``pairs`` and ``values`` for each line of
options, in JSON, on standard input. It writes its predictions at ``held`` to ``answer``, and prints
its time.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse


def cmfrec(pairs, values, held, **options):
    from cmfrec import CMF

    shape = np.maximum(pairs.max(axis=0), held.max(axis=0)) + 1
    matrix = sparse.coo_matrix((values.astype(np.float32), tuple(pairs.T)), shape)
    model = CMF(precompute_for_predictions=False, **options)
    start = time.perf_counter()
    model.fit(matrix)
    seconds = time.perf_counter() - start
    # A row without ratings keeps its random start, which would spoil its predictions.
    for side, arrays in enumerate(((model.A_, model.user_bias_), (model.B_, model.item_bias_))):
        for array in arrays:
            array[np.bincount(pairs[:, side], minlength=shape[side]) == 0] = 0
    return seconds, model.predict(*held.T.copy())


def surprise(pairs, values, held, **options):
    from surprise import SVD, Dataset, Reader

    frame = pd.DataFrame(pairs).assign(rating=values)
    reader = Reader(rating_scale=(values.min(), values.max()))
    train = Dataset.load_from_df(frame, reader).build_full_trainset()
    start = time.perf_counter()
    model = SVD(random_state=0, **options).fit(train)
    return time.perf_counter() - start, [model.predict(*pair).est for pair in held.tolist()]


if __name__ == "__main__":
    folder, peer = Path(sys.argv[1]), {"cmfrec": cmfrec, "surprise": surprise}[sys.argv[2]]
    pairs, held = (np.fromfile(folder / name, "<i4").reshape(-1, 2) for name in ("pairs", "held"))
    for line in sys.stdin:
        seconds, answer = peer(pairs, np.fromfile(folder / "values"), held, **json.loads(line))
        np.asarray(answer, float).tofile(folder / "answer")
        print(seconds, flush=True)
