// What people's files hold in place of what was meant.
#pragma once

#include <string>
#include <string_view>

namespace ingot::formats {

// Throws, naming the cause, for what people get in place of a model: a pointer to it, a web page, an archive.
void RefuseStandIns(std::string_view bytes);

// Windows PowerShell writes redirected output as UTF-16, with a byte order mark. Such text is decoded into `narrow`.
std::string_view AsUtf8(std::string_view text, const std::string& file_name, std::string& narrow);

}  // namespace ingot::formats
