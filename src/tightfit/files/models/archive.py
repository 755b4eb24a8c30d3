"""``save`` and ``load``: the zip that holds a model."""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from tightfit.core.arrays import AnyArray
from tightfit.core.errors import InputError
from tightfit.files import limits
from tightfit.files.models.classes import PACKAGE, name_of
from tightfit.files.models.packing import ARRAY_KINDS, Packer
from tightfit.files.models.unpacking import UnknownClass, unpack
from tightfit.files.source import ZIP
from tightfit.files.writing import replacing

FORMAT = 1
_RELEASE = PACKAGE.__version__
_MANIFEST, _MODEL = "format.json", "model.json"
_DEFLATED = 2**16  # Larger arrays are stored as they are: measurements hardly pack, and slowly.


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that this and every later release can load.

    An interruption leaves the old file whole. A certificate's ``dual`` and a splitter are left
    out.

    Parameters
    ----------
    model : estimator or path of fits
        One of tightfit's own, fitted. It may not hold a function, such as a kernel of your own.
    path : str or path
        By custom it ends in ``.tightfit``.

    Examples
    --------
    >>> import tempfile
    >>> from tightfit import Lasso
    >>> model = Lasso(alpha=0.5).fit([[0], [2]], [0, 4])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/line.tightfit")
    ...     load(f"{folder}/line.tightfit").coef_.round(6)
    array([1.5])
    """
    if name_of(type(model)) is None:
        raise InputError(
            f"Cannot save a {type(model).__module__}.{type(model).__name__}. "
            "save(model, path) takes one of tightfit's own estimators."
        )
    if isinstance(model, BaseEstimator):
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise InputError(f"This {type(model).__name__} is not fitted yet. Call fit.") from None
    packer = Packer()
    tree = packer.pack(model, type(model).__name__)
    with replacing(path) as draft, draft.open("wb") as stream:
        with zipfile.ZipFile(stream, "w") as archive:
            digest = hashlib.sha256()
            for name, content in _members(tree, packer.arrays):
                digest.update(content)
                _write(archive, name, content)
            manifest = {"format": FORMAT, "tightfit": _RELEASE, "arrays": len(packer.arrays)}
            _write(archive, _MANIFEST, json.dumps(manifest | {"sha256": digest.hexdigest()}))
        stream.flush()
        if draft.is_file():  # Otherwise a power cut could leave the new name on no content.
            os.fsync(stream.fileno())


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` or ``tightfit fit -o`` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
        A file of this release or an earlier one. A damaged file raises ``InputError``.

    Returns
    -------
    estimator or TableModel
        What was saved. The command saves a ``TableModel``, which predicts from a frame.
    """
    try:
        with open(path, "rb") as stream:
            return _load(stream, path)
    except InputError:
        raise
    except UnknownClass as error:
        raise InputError(
            f"{path} holds a {error}, which tightfit {_RELEASE} cannot load. If a later release "
            "wrote it, upgrade tightfit."
        ) from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except Exception as error:  # Four libraries read these bytes, and each fails in its own ways.
        raise InputError(f"{path} is damaged: {error}. Save the model again.") from error


def _members(tree: Any, arrays: list[AnyArray]) -> Iterator[tuple[str, Any]]:
    yield _MODEL, json.dumps(tree, allow_nan=False).encode()
    for number, array in enumerate(arrays):
        np.save(held := io.BytesIO(), np.asarray(array), allow_pickle=False)
        yield f"arrays/{number}.npy", held.getbuffer()


def _write(archive: zipfile.ZipFile, name: str, content: Any) -> None:
    packs = name == _MODEL or len(content) < _DEFLATED
    packing = zipfile.ZIP_DEFLATED if packs else zipfile.ZIP_STORED
    archive.writestr(zipfile.ZipInfo(name), content, packing, compresslevel=1)


def _load(stream: Any, path: Any) -> Any:
    foreign = InputError(f"{path} is not a model file. save or tightfit fit -o writes one.")
    if stream.read(len(ZIP)) != ZIP:
        raise foreign
    with zipfile.ZipFile(stream) as archive:
        if not {_MANIFEST, _MODEL} & set(archive.namelist()):
            raise foreign
        size = os.fstat(stream.fileno()).st_size
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.refuse_above(size + limits.most_unpacked(size), unpacked, "unpacked bytes", path)
        manifest = json.loads(_read(archive, _MANIFEST))
        if manifest["format"] > FORMAT:
            raise InputError(
                f"{path} has format {manifest['format']}, which is newer than format {FORMAT} of "
                f"tightfit {_RELEASE}. Upgrade tightfit."
            )
        digest, arrays = hashlib.sha256(tree := _read(archive, _MODEL)), []
        for number in range(manifest["arrays"]):
            digest.update(content := _read(archive, f"arrays/{number}.npy"))
            arrays.append(_array(content))
    if manifest["format"] != FORMAT or digest.hexdigest() != manifest["sha256"]:
        raise ValueError("it has changed since it was saved")
    if name_of(type(model := unpack(json.loads(tree), arrays))) is None:
        raise ValueError("it holds no model")
    return model


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    try:
        member = archive.getinfo(name)
    except KeyError:
        raise ValueError(f"it lacks {name}") from None
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is packed in another way")
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)  # Without a size it inflates all that there is.


def _array(content: bytes) -> AnyArray:
    array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if array.dtype.kind not in ARRAY_KINDS or not array.itemsize:
        raise ValueError(f"it has an array of {array.dtype}")
    return array.astype(array.dtype.newbyteorder("="), copy=False)
