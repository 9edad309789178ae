// Hardware as JSON.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/limits.h"
#include "target/machines.h"

namespace ingot::target {
namespace {

using Json = nlohmann::ordered_json;

// Calls visit(key, member, least, most) for each number.
template <class Described, class Visit>
void ForEachNumber(Described& h, Visit visit) {
  constexpr double kKibibyte = 1 << 10;
  constexpr double kMostBytes = 1e12;
  visit("cores", h.cores, 1, kMaxThreads);
  visit("l1_bytes", h.l1_bytes, kKibibyte, kMostBytes);
  visit("l2_bytes", h.l2_bytes, kKibibyte, kMostBytes);
  visit("l3_bytes", h.l3_bytes, 0, kMostBytes);
  visit("cores_per_l3", h.cores_per_l3, 1, kMaxThreads);
  visit("gigahertz", h.gigahertz, 1e-3, 1e3);
  visit("multiplies_per_cycle", h.multiplies_per_cycle, 1e-3, 1e3);
  visit("instructions_per_cycle", h.instructions_per_cycle, 1e-3, 1e3);
  visit("l2_bytes_per_cycle", h.l2_bytes_per_cycle, 1e-3, 1e6);
  visit("l3_bytes_per_cycle", h.l3_bytes_per_cycle, 1e-3, 1e6);
  visit("memory_bytes_per_cycle", h.memory_bytes_per_cycle, 1e-3, 1e6);
  visit("memory_gigabytes_per_second", h.memory_gigabytes_per_second, 1e-3, 1e6);
  visit("launch_seconds", h.launch_seconds, 0, 1);
  visit("fork_seconds", h.fork_seconds, 0, 1);
  visit("fork_seconds_per_thread", h.fork_seconds_per_thread, 0, 1);
  visit("matrix_teraflops", h.matrix_teraflops, 0, 1e6);
  visit("warp_matrix_teraflops", h.warp_matrix_teraflops, 0, 1e6);
}

Json AsJson(const Hardware& hardware) {
  Json object = {{"cpu", hardware.cpu}, {"triple", hardware.triple}};
  ForEachNumber(hardware, [&](const char* key, auto value, double, double) { object[key] = value; });
  return object;
}

}  // namespace

Hardware WithOverrides(Hardware hardware, std::string_view json, const std::string& file_name) {
  const auto only_members = [&](int depth, Json::parse_event_t, const Json&) {
    if (depth > 1) Fail("{}: a machine's keys take numbers and names, not lists or objects", file_name);
    return true;
  };
  Json given;
  try {
    given = Json::parse(json, only_members, true, true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    Fail("{}: it is not JSON: {}", file_name, message.substr(message.find(' ') + 1));
  }
  if (!given.is_object()) Fail("{}: expected a JSON object, such as {{\"cores\": 32}}", file_name);

  const Json known = AsJson(hardware);
  for (const auto& [key, value] : given.items()) {
    if (known.contains(key)) continue;
    std::vector<std::string> keys;
    for (const auto& item : known.items()) keys.push_back(item.key());
    Fail("{}: '{}' is not a key of a machine; expected {}", file_name, Excerpt(key), fmt::join(keys, ", "));
  }
  for (const auto& [key, text] : {std::pair("cpu", &hardware.cpu), {"triple", &hardware.triple}}) {
    if (!given.contains(key)) continue;
    if (!given[key].is_string()) Fail("{}: '{}' is {}, expected a string", file_name, key, Excerpt(given[key].dump()));
    *text = given[key];
  }
  ForEachNumber(hardware, [&]<class Number>(const char* key, Number& member, double least, double most) {
    if (!given.contains(key)) return;
    const double value = given[key].is_number() ? given[key].template get<double>() : -1;
    constexpr bool kIsWhole = std::is_integral_v<Number>;
    if (value < least || value > most || (kIsWhole && value != std::floor(value))) {
      Fail("{}: '{}' is {}, expected a {}number from {} to {}", file_name, key, Excerpt(given[key].dump()),
           kIsWhole ? "whole " : "", least, most);
    }
    member = static_cast<Number>(value);
  });
  return hardware;
}

std::string ToJson(const Hardware& hardware) { return AsJson(hardware).dump(); }

}  // namespace ingot::target
