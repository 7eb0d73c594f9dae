"""Gets the framework's value of any node, for all of a network's input."""

import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from conv_spec.errors import UsageError
from conv_spec.models.comparison import batches
from conv_spec.models.exports import as_text, portable
from conv_spec.models.network import Network
from conv_spec.spec.arguments import Array

SEPARATORS = {".txt": " ", ".csv": ","}


def pieces(network: Network, node: str) -> Iterator[Array]:
    """The node's value for each batch, or just once if no input affects it."""
    for batch in batches(network):
        value = network.engine.run(batch, [node])[node]
        if value.dtype.kind in "OSU":
            raise UsageError(f"{node} does not hold numbers")
        if node in network.constants:
            yield value
            return
        yield np.atleast_1d(value)


def require_savable(path: Path) -> None:
    if path.suffix.lower() not in (".npy", *SEPARATORS):
        raise UsageError(f"cannot save to {path}: name it .npy, {' or '.join(SEPARATORS)}")


def save(network: Network, node: str, path: Path) -> None:
    """Writes a batch at a time, so that memory does not grow with the samples."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    values = map(portable, pieces(network, node))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                if separator := SEPARATORS.get(path.suffix.lower()):
                    file.writelines(as_text(it, separator).encode() for it in values)
                else:
                    _write_npy(file, values)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error


def _write_npy(file: BinaryIO, values: Iterator[Array]) -> None:
    first = next(values)
    header = npy.header_data_from_array_1_0(first)
    npy.write_array_header_1_0(file, header)
    file.write(first.tobytes())
    for value in values:
        file.write(value.tobytes())
        header["shape"] = (header["shape"][0] + len(value), *value.shape[1:])
    # NumPy leaves room in a header for the first axis to grow.
    file.seek(0)
    npy.write_array_header_1_0(file, header)
