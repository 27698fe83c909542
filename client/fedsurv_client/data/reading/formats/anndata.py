"""AnnData (.h5ad): samples × genes, with `obs` as the clinical table."""

from pathlib import Path

from fedsurv_client.data.reading import limits
from fedsurv_client.data.reading.cells import as_text, examples
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.matrix import Matrix, no_label_column, value_type
from fedsurv_client.data.reading.tables.streams import explained
from fedsurv_client.data.reading.tables.string_tables import table_from_frame
from fedsurv_common.errors import FedsurvError


def read(path: Path, description: Description) -> Matrix:
    try:
        import h5py
        from anndata.io import read_elem
    except ImportError as error:
        raise FedsurvError(f"Reading {path} needs an extra: pip install 'fedsurv[anndata]'.") from error

    # Element by element, so that other layers are never loaded.
    with explained(path, KeyError), h5py.File(path, "r") as file:
        layer = description.expression_part
        key = "X" if layer is None else f"layers/{layer}"
        if key not in file:
            raise FedsurvError(
                f"{path} has no {key}. Its layers are: {examples(file.get('layers', ()), 10) or 'none'}. "
                'State one as expression_part = "NAME" in cohort.toml.'
            )
        stored = file[key]
        is_sparse = isinstance(stored, h5py.Group)
        samples, genes = map(int, stored.attrs["shape"] if is_sparse else stored.shape)
        limits.check_shape(str(path), samples, genes)
        obs = read_elem(file["obs"])
        var = read_elem(file["var"])
        dtype = value_type(samples * genes, (stored["data"] if is_sparse else stored).dtype)
        values = (
            read_elem(stored).astype(dtype, copy=False).toarray() if is_sparse else stored.astype(dtype)[:]
        )
    label = description.label_column
    if label is not None and label not in var:
        raise no_label_column(path, label, " in var")
    names = [as_text(name) for name in (var.index if label is None else var[label])]
    clinical = table_from_frame(str(path), obs) if len(obs.columns) else None
    return Matrix(
        str(path), "AnnData", [as_text(name) for name in obs.index], names, values, "columns", clinical
    )
