#include "base/options.h"

#include <charconv>
#include <cstdlib>
#include <random>
#include <string_view>

#include "base/error.h"
#include "base/limits.h"

namespace ingot {
namespace {

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Tier TierFromEnvironment() {
  const std::string_view name = Variable("INGOT_TIER");
  if (name.empty() || name == "adaptive") return Tier::kAdaptive;
  if (name != "quick" && name != "optimized") Fail("INGOT_TIER is '{}', expected adaptive, quick or optimized", name);
  return name == "quick" ? Tier::kQuick : Tier::kOptimized;
}

std::string CacheFolder() {
  if (const std::string_view given = Variable("INGOT_CACHE"); !given.empty())
    return given == "off" ? "" : std::string(given);
  if (const std::string_view base = Variable("XDG_CACHE_HOME"); base.starts_with('/'))
    return std::string(base) + "/ingot";
  const std::string_view home = Variable("HOME");
  return home.empty() ? "" : std::string(home) + "/.cache/ingot";
}

}  // namespace

int CountFromEnvironment(const char* name, int fallback, int most) {
  const std::string_view text = Variable(name);
  if (text.empty()) return fallback;
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 1 || count > most)
    Fail("{} is '{}', expected a number from 1 to {}", name, text, most);
  return count;
}

uint64 SeedFromEnvironment() {
  const std::string_view text = Variable("INGOT_SEED");
  if (text.empty()) {
    std::random_device source;
    return std::uniform_int_distribution<uint64>()(source);
  }
  uint64 seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error != std::errc() || end != text.data() + text.size())
    Fail("INGOT_SEED is '{}', expected a whole number from 0 to 2^64 - 1", text);
  return seed;
}

Options Options::FromEnvironment() {
  Options options;
  if (const std::string_view backend = Variable("INGOT_BACKEND"); !backend.empty()) options.backend = backend;
  options.threads = CountFromEnvironment("INGOT_THREADS", 0, kMaxThreads);
  options.machine = Variable("INGOT_MACHINE");
  options.tier = TierFromEnvironment();
  options.cache_folder = CacheFolder();
  options.dump_folder = Variable("INGOT_DUMP");
  return options;
}

}  // namespace ingot
