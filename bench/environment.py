"""The environment in which everything is timed."""

import os

#: One thread for every library, and OpenBLAS free to pick its best kernels.
ONE_THREAD = {
    name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")
} | {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
    "PJRT_NPROC": "1",
}
