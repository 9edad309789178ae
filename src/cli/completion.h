// Shell completion. The scripts in completion/ run `ingot __complete WORD...` with the words up to the cursor.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdio>
#include <functional>
#include <span>

namespace ingot::cli {

inline constexpr std::string_view kCompleteCommand = "__complete";

// The values that an option or an argument can take, by its name. None means file names.
using Choices = std::function<std::vector<std::string>(const std::string& name)>;

// Prints a line of "candidate<TAB>description" for each way to finish the last word. With no line, the shell offers
// files.
inline void PrintCompletions(const CLI::App& app, std::span<char*> words, const Choices& choices) {
  const std::string typed = words.empty() ? "" : words.back();
  const auto offer = [&](const std::string& candidate, const std::string& description) {
    if (candidate.starts_with(typed)) std::printf("%s\t%s\n", candidate.c_str(), description.c_str());
  };
  for (const CLI::App* command : app.get_subcommands({})) {
    if (words.size() > 1 && command->check_name(words[0])) return PrintCompletions(*command, words.subspan(1), choices);
    if (words.size() <= 1) offer(command->get_name(), command->get_description());
  }
  const CLI::Option* before =
      words.size() > 1 && *words.rbegin()[1] == '-' ? app.get_option_no_throw(words.rbegin()[1]) : nullptr;
  const bool wants_value = before != nullptr && before->get_items_expected_min() > 0;
  for (const CLI::Option* option : app.get_options()) {
    if (wants_value ? option == before : option->get_positional()) {
      for (const std::string& value : choices(option->get_name())) offer(value, "");
    }
    if (wants_value || !typed.starts_with('-')) continue;
    for (const std::string& name : option->get_lnames()) offer("--" + name, option->get_description());
  }
}

}  // namespace ingot::cli
