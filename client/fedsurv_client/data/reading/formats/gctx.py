"""GCTX, the form of GCT in HDF5. It stores samples × genes, and a group of fields for each axis."""

from pathlib import Path

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import as_text
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.matrix import Matrix, no_label_column, value_type
from fedsurv_client.data.reading.tables.streams import explained
from fedsurv_client.data.reading.tables.string_tables import table_from_rows

_GAP = "-666"  # In the fields.


def read(path: Path, description: Description) -> Matrix:
    import h5py

    def cells(field: str) -> list[str]:
        return ["" if (cell := as_text(value)) == _GAP else cell for value in file[field][:].tolist()]

    with explained(path, KeyError, ValueError), h5py.File(path, "r") as file:
        stored = file["0/DATA/0/matrix"]
        limits.check_shape(str(path), *stored.shape)
        label = description.label_column or "id"
        if label not in file["0/META/ROW"]:
            raise no_label_column(path, label, " about its genes")
        genes = cells(f"0/META/ROW/{label}")
        samples = cells("0/META/COL/id")
        if stored.shape != (len(samples), len(genes)):
            raise ValueError("its matrix and its names differ in size")
        fields = [[name, *cells(f"0/META/COL/{name}")] for name in file["0/META/COL"] if name != "id"]
        values = stored.astype(value_type(stored.size, stored.dtype))[:]
    clinical = (
        table_from_rows(str(path), zip(["sample", *samples], *fields, strict=False)) if fields else None
    )
    return Matrix(str(path), "GCTX", samples, genes, values, "columns", clinical)
