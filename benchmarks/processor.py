"""The option that times an x86 processor as if it had AVX2 and no AVX-512."""

import os
import sys
from argparse import ArgumentParser, Namespace

WITHOUT_AVX512 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}


def parse_arguments(parser: ArgumentParser) -> Namespace:
    """Parse with `--no-avx512` added. The libraries read these variables on import, so it restarts Python."""
    parser.add_argument("--no-avx512", action="store_true", help="keep Numba, NumPy and OpenBLAS to AVX2")
    options = parser.parse_args()
    if options.no_avx512 and not WITHOUT_AVX512.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | WITHOUT_AVX512)
    return options
