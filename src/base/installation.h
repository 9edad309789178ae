// Optional parts of Ingot, which are files of their own.
#pragma once

#include <string>

namespace ingot {

// The path of a file beside the program or library that this code is in, or among the libraries installed with it.
// Empty if there is none.
std::string FindInstalled(const std::string& name);

}  // namespace ingot
