// Work on a program's large constants that is done once, when it is compiled.
#pragma once

#include "driver/weights/precomputation.h"
#include "target/target.h"

namespace ingot::driver {

// Gives equal large constants one literal, packs those of 4 bits two to a byte, and puts them behind barriers. The
// optimizer would fold them slowly, and keep a copy for each use.
Graphs ShieldConstants(Graphs graphs, Precomputation& precomputation);

// These take graphs as passes::Optimize leaves them. The first replaces what depends only on constants with its value,
// unless that is larger, and moves constants into the loops that read them.
Graphs FoldConstants(Graphs graphs, Precomputation& precomputation);
// The second stores constants in the panels that their contractions would otherwise copy them into at each run.
Graphs PrepackConstants(Graphs graphs, const target::Target& target, Precomputation& precomputation);

}  // namespace ingot::driver
