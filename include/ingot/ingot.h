// All of Ingot's public API.
#pragma once

#include "ingot/ahead_of_time.h"
#include "ingot/array.h"
#include "ingot/client.h"
#include "ingot/computation.h"
#include "ingot/computation_builder.h"
#include "ingot/executable.h"
#include "ingot/literal.h"
#include "ingot/op_settings.h"
#include "ingot/shape.h"
#include "ingot/status.h"
#include "ingot/types.h"
#include "ingot/version.h"
