#include "cli/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace ingot::cli {
namespace {

bool CanDraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

// A line that wrapped could not be wiped.
size_t UsableColumns() {
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
}

}  // namespace

Progress::Progress(std::string activity) : activity_(std::move(activity)) {
  if (!CanDraw()) return;
  drawer_ = std::thread([this] {
    using std::chrono::milliseconds;
    std::unique_lock lock(mutex_);
    for (milliseconds pause(500); !ended_.wait_for(lock, pause, [this] { return is_over_; }); pause = milliseconds(200))
      Redraw();
    Wipe();
  });
}

Progress::~Progress() {
  if (!drawer_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_over_ = true;
  }
  ended_.notify_one();
  drawer_.join();
}

void Progress::Set(std::string activity) {
  const std::lock_guard lock(mutex_);
  activity_ = std::move(activity);
}

void Progress::Print(const std::string& text) {
  const std::lock_guard lock(mutex_);
  Wipe();
  fmt::print("{}", text);
  std::fflush(stdout);
}

void Progress::Redraw() {
  const std::string_view phase = runtime::PhaseTimer::Latest();
  std::string line =
      fmt::format("[{:.1f} s] {}{}{}", runtime::SecondsSince(start_), activity_, phase.empty() ? "" : ": ", phase);
  std::ranges::replace_if(
      line, [](unsigned char c) { return c < ' '; }, '?');
  std::fprintf(stderr, "\r\033[K%s\r", line.substr(0, UsableColumns()).c_str());
  is_drawn_ = true;
}

void Progress::Wipe() {
  if (std::exchange(is_drawn_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace ingot::cli
