"""Offers this federation's SuperNodes to `fedsurv train --federation`, until the run is stopped."""

from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from fedsurv_server.federation.grid import serve_over_grid

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    serve_over_grid(grid, Path(str(context.run_config["federation"])))
