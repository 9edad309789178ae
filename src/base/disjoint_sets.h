#pragma once

#include "base/integers.h"

namespace ingot {

// Of the numbers from 0 that Add gives.
class DisjointSets {
 public:
  int64 Add() { return parents_.emplace_back(std::ssize(parents_)); }
  void Unite(int64 a, int64 b) { parents_[Find(a)] = Find(b); }
  int64 Find(int64 x) {
    while (parents_[x] != x) x = parents_[x] = parents_[parents_[x]];
    return x;
  }

 private:
  Dims parents_;
};

}  // namespace ingot
