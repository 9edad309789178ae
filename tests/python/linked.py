import ctypes
import subprocess
from pathlib import Path

import numpy as np


def run_linked(stem, arguments, results, entry="", in_place=False, status=0):
    """Links the object as a shared library and runs it, into arrays like `results`, or into those themselves."""
    subprocess.run(["cc", "-shared", "-Wl,--no-undefined", f"{stem}.o", "-lm", "-o", f"{stem}.so"], check=True)
    scratch_bytes = int(Path(f"{stem}.h").read_text().split("_SCRATCH_BYTES ")[1].split()[0])
    scratch = np.empty(scratch_bytes + 64, np.uint8)
    results = results if in_place else [np.empty_like(result) for result in results]
    lists = [(ctypes.c_void_p * len(arrays))(*(a.ctypes.data for a in arrays)) for arrays in (arguments, results)]
    aligned = ctypes.c_void_p(-(-scratch.ctypes.data // 64) * 64)
    assert (
        getattr(ctypes.CDLL(f"{stem}.so"), "_".join(filter(None, [stem.name, entry, "run"])))(*lists, aligned, None)
        == status
    )
    return results
