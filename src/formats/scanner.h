// Reads tokens from text on demand, for every text format. Blanks and comments may stand before any token.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "ir/graph.h"

namespace ingot::formats {

// A copy of a scanner is a bookmark.
class Scanner {
 public:
  // Skips a byte order mark. `first_line` is the number of the line on which `text` starts.
  Scanner(std::string_view text, const std::string& file_name, int first_line = 1);

  // The first character of the next token, or 0 at the end.
  char Peek();
  // The very next character, even if it is a blank.
  char PeekAdjacent(size_t ahead = 0) const {
    return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
  }
  bool AtEnd();
  size_t position() const { return position_; }
  size_t remaining() const { return text_.size() - position_; }
  ir::Location Here();

  bool Accept(char c);
  bool Accept(std::string_view punctuation);
  void Expect(char c);
  void Expect(std::string_view punctuation);

  // A word is a run of letters, digits, "_", "." and "$", and of "-" once hyphens are allowed.
  void AllowHyphensInWords() { hyphens_ = true; }
  std::string_view PeekWord();
  bool AcceptWord(std::string_view word);
  void ExpectWord(std::string_view word);
  std::string_view Word(std::string_view what);

  bool AtInteger();
  int64 Integer();
  // A sign and the word after it, with an exponent's sign: "-1.5e+3", "0xFF", "true", "-inf".
  std::string_view Number();
  // The text between double quotes, as it stands or with its escapes decoded.
  std::string_view RawString();
  std::string String(bool octal_escapes = false);

  // All up to the next blank, comma or closing brace: "b01f_01io->b01f".
  std::string_view Chunk();
  // From an opening bracket of any kind to its partner. Returns all that text.
  std::string_view SkipBrackets();

  // Reads `item`, separated by commas, up to and including `close`.
  template <class Item>
  void ListUntil(char close, const Item& item) {
    if (Accept(close)) return;
    do {
      item();
    } while (Accept(',') && Peek() != close);
    Expect(close);
  }

  // Counts one level of nesting while it lives, so that no input can overflow the stack.
  class Nested {
   public:
    explicit Nested(Scanner& scanner);
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --scanner_.depth_; }

   private:
    Scanner& scanner_;
  };

  [[noreturn]] void Expected(std::string_view what);

 private:
  void SkipBlanks();
  void Advance();
  bool IsWordCharacter(size_t position) const;

  std::string_view text_;
  std::shared_ptr<const std::string> file_;
  size_t position_ = 0;
  size_t line_start_ = 0;
  int line_;
  int depth_ = 0;
  bool hyphens_ = false;
};

// Names mostly count up. This keeps neighbours in neighbouring buckets, so that a large table stays in the cache.
struct NameHash {
  size_t operator()(std::string_view name) const {
    const size_t stem = name.size() - std::min<size_t>(name.size(), 3);
    size_t ending = 0;
    for (const char c : name.substr(stem)) ending = ending * 10 + static_cast<unsigned char>(c);
    return std::hash<std::string_view>()(name.substr(0, stem)) + ending;
  }
};

// An error whose message already starts with its place.
class PlacedError : public Error {
 public:
  PlacedError(StatusCode code, const ir::Location& place, std::string_view message);
};

template <class... Args>
[[noreturn]] void FailAt(const ir::Location& place, fmt::format_string<Args...> format, Args&&... arguments) {
  throw PlacedError(StatusCode::kInvalidArgument, place, fmt::format(format, std::forward<Args>(arguments)...));
}

template <class... Args>
[[noreturn]] void UnsupportedAt(const ir::Location& place, fmt::format_string<Args...> format, Args&&... arguments) {
  throw PlacedError(StatusCode::kUnimplemented, place, fmt::format(format, std::forward<Args>(arguments)...));
}

// Called in a handler: throws `error` again, as that of `operation` at `place` in the text and at `source` in the
// program from which the text was made. An error that has its place already stays as it is.
[[noreturn]] void RethrowAt(const Error& error, const ir::Location& place, std::string_view operation = {},
                            const ir::Location& source = {});

}  // namespace ingot::formats
