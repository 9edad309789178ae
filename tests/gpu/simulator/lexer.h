// Splits PTX into words and punctuation. Dots are part of words, so an opcode with its modifiers is one word.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "statement.h"

namespace simulator {

class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { Advance(); }

  // Empty at the end.
  std::string_view Peek() const { return token_; }
  uint32_t line() const { return line_; }
  std::string_view Next();
  bool Accept(std::string_view token);
  void Expect(std::string_view token);
  bool IsAtNumber() const;
  Operand Number();

  [[noreturn]] void Fail(const std::string& problem) const;

 private:
  void Advance();
  void Skip(size_t count);

  std::string_view rest_;
  std::string_view token_;
  uint32_t line_ = 1;
};

}  // namespace simulator
