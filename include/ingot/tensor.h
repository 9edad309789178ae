// Arrays with NumPy's notation, which can be compiled, differentiated and vectorized. docs/tutorial.md introduces them,
// and docs/tensors.md lists what they can do.
#pragma once

#include "ingot/tensor/control_flow.h"
#include "ingot/tensor/jit.h"
#include "ingot/tensor/operations.h"
#include "ingot/tensor/tensor.h"
#include "ingot/tensor/transforms.h"
