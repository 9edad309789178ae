#include "lexer.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <cstdlib>

#include "simulator.h"

namespace simulator {
namespace {

bool IsInWord(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == '$' || c == '%';
}

size_t After(std::string_view text, std::string_view end, size_t from) {
  const size_t found = text.find(end, from);
  return found == std::string_view::npos ? text.size() : found + end.size();
}

}  // namespace

void Lexer::Skip(size_t count) {
  line_ += std::ranges::count(rest_.substr(0, count), '\n');
  rest_.remove_prefix(count);
}

void Lexer::Advance() {
  while (!rest_.empty()) {
    if (std::isspace(static_cast<unsigned char>(rest_[0])) != 0) {
      Skip(1);
    } else if (rest_.starts_with("//") || rest_.starts_with("/*")) {
      Skip(After(rest_, rest_[1] == '/' ? "\n" : "*/", 2));
    } else {
      break;
    }
  }
  size_t size = rest_.starts_with('"') ? After(rest_, "\"", 1) : 0;
  while (size < rest_.size() && (IsInWord(rest_[size]) || rest_.substr(size).starts_with("::")))
    size += rest_[size] == ':' ? 2 : 1;
  token_ = rest_.substr(0, std::max<size_t>(size, 1));
  rest_.remove_prefix(token_.size());
}

std::string_view Lexer::Next() {
  const std::string_view token = token_;
  if (token.empty()) Fail("the text ends early");
  Advance();
  return token;
}

bool Lexer::Accept(std::string_view token) {
  if (token_ != token) return false;
  Advance();
  return true;
}

void Lexer::Expect(std::string_view token) {
  if (!Accept(token)) Fail("expected '" + std::string(token) + "' and found '" + std::string(token_) + "'");
}

bool Lexer::IsAtNumber() const { return token_ == "-" || (!token_.empty() && token_[0] >= '0' && token_[0] <= '9'); }

Operand Lexer::Number() {
  const bool is_negative = Accept("-");
  std::string text(Next());
  if (text.ends_with('U')) text.pop_back();
  char* end = nullptr;
  Operand number;
  if (text.size() > 2 && text[0] == '0' && std::string_view("fFdD").find(text[1]) != std::string_view::npos) {
    number = {std::tolower(text[1]) == 'f' ? Operand::kSingle : Operand::kDouble, std::strtoull(&text[2], &end, 16)};
  } else if (text.find('.') != std::string::npos) {
    number = {Operand::kDouble, std::bit_cast<uint64_t>(std::strtod(text.c_str(), &end))};
  } else {
    number.value = std::strtoull(text.c_str(), &end, 0);
  }
  if (text.empty() || *end != '\0') Fail("'" + text + "' is not a number");
  if (is_negative) {
    const uint64_t sign = uint64_t{1} << (number.kind == Operand::kSingle ? 31 : 63);
    number.value = number.kind == Operand::kInteger ? -number.value : number.value ^ sign;
  }
  return number;
}

void Lexer::Fail(const std::string& problem) const { throw Fault("line " + std::to_string(line_) + ": " + problem); }

}  // namespace simulator
