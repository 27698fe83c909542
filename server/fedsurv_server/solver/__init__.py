"""L-BFGS and the choice of its penalty, for any loss whose gradients come in rounds."""
