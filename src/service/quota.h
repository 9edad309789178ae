// Limits on what is held at once.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <utility>

#include "base/error.h"

namespace ingot::service {

// Set by the server when a call is to end. Whatever waits looks at it every kPatienceMilliseconds.
using CancelFlag = std::atomic<int32>;
inline constexpr int kPatienceMilliseconds = 20;

inline void ThrowIfCancelled(const CancelFlag& cancel) {
  if (cancel != 0) throw Error(StatusCode::kCancelled, "the call was cancelled");
}

class Quota {
 public:
  // `name` completes "the limit of N ...". What is taken here is taken from `parent` too.
  Quota(int64 limit, const char* name, std::shared_ptr<Quota> parent = nullptr)
      : limit_(limit), name_(name), parent_(std::move(parent)) {}

  void Take(int64 amount, std::string_view what) {
    int64 used = used_;
    do {
      if (amount > limit_ - used)
        TooLarge("{} would pass the limit of {} {}: it needs {}, and {} are in use", what, limit_, name_, amount, used);
    } while (!used_.compare_exchange_weak(used, used + amount));
    try {
      if (parent_) parent_->Take(amount, what);
    } catch (const Error&) {
      used_ -= amount;
      throw;
    }
  }

  void Return(int64 amount) {
    used_ -= amount;
    if (parent_) parent_->Return(amount);
  }

 private:
  const int64 limit_;
  const char* const name_;
  const std::shared_ptr<Quota> parent_;
  std::atomic<int64> used_ = 0;
};

// A part of a quota, for as long as it lives.
class Share {
 public:
  Share() = default;
  Share(std::shared_ptr<Quota> quota, int64 amount, std::string_view what) : quota_(std::move(quota)) {
    Grow(amount, what);
  }
  Share(Share&& other) noexcept : quota_(std::move(other.quota_)), amount_(other.amount_) {}
  Share& operator=(Share other) noexcept {
    std::swap(quota_, other.quota_);
    std::swap(amount_, other.amount_);
    return *this;
  }
  ~Share() {
    if (quota_) quota_->Return(amount_);
  }

  void Grow(int64 amount, std::string_view what) {
    quota_->Take(amount, what);
    amount_ += amount;
  }

 private:
  std::shared_ptr<Quota> quota_;
  int64 amount_ = 0;
};

}  // namespace ingot::service
