#include "formats/encodings.h"

#include <iconv.h>

#include <cstdint>

#include "base/error.h"

namespace ingot::formats {

void RefuseStandIns(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs"))
    Fail("this is only Git LFS's pointer to the file; run 'git lfs pull'");
  if (bytes.starts_with("<!DOCTYPE") || bytes.starts_with("<!doctype") || bytes.starts_with("<html"))
    Fail("this is a web page; download the raw file instead");
  if (bytes.starts_with("\x1F\x8B")) Fail("this file is compressed with gzip; decompress it first");
  if (bytes.size() > 8 && bytes.substr(4, 4) == "ORTM")
    Fail("this is in ONNX Runtime's own format; give the .onnx file that it was made from");
}

std::string_view AsUtf8(std::string_view text, const std::string& file_name, std::string& narrow) {
  if (!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF")) return text;
  narrow.assign(text.size() / 2 * 3, '\0');
  char* in = const_cast<char*>(text.data());
  char* out = narrow.data();
  size_t in_left = text.size();
  size_t out_left = narrow.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) Unsupported("{}: this system cannot read UTF-16", file_name);
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) Fail("{}: it starts as UTF-16, but is damaged at byte {}", file_name, text.size() - in_left);
  narrow.resize(narrow.size() - out_left);
  return narrow;
}

}  // namespace ingot::formats
