// Optional parts of Ingot, which are files of their own.
#pragma once

#include <string>

namespace ingot {

// The program or library that this code is in.
std::string OwnFile();

// The path of a file beside that, or among the libraries installed with it.
// Empty if there is none.
std::string FindInstalled(const std::string& name);

}  // namespace ingot
