// Debian has no static fmt. Taking the addresses of the functions that Ingot calls compiles them from its headers,
// which spares the packages from building every file anew with FMT_HEADER_ONLY.
#include <fmt/format.h>

#include <tuple>

namespace {

using Format = fmt::string_view;
using Arguments = fmt::format_args;

[[gnu::used]] const std::tuple kFunctions = {
    static_cast<std::string (*)(Format, Arguments)>(fmt::vformat),
    static_cast<void (*)(Format, Arguments)>(fmt::vprint),
    static_cast<void (*)(std::FILE*, Format, Arguments)>(fmt::vprint),
    &fmt::detail::assert_fail,
    &fmt::detail::thousands_sep_impl<char>,
};

}  // namespace
