#pragma once

#include <nlohmann/json.hpp>

namespace ingot::report {

using Json = nlohmann::ordered_json;

// Names come from the user's program, and need not be valid UTF-8.
inline std::string Dump(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); }

}  // namespace ingot::report
