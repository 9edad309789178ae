// Code that passes over the padding of bounded axes.
#pragma once

#include "backends/cpu/scope.h"

namespace ingot::cpu {

Index CoordinateOf(const plan::Margin& margin, const Indices& point);

// Those along which padding is followed only by padding, while the group's flat position grows.
plan::Margins Trailing(const plan::Margins& margins, const Dims& domain, const Dims& group);

// Runs `body` unless one of the margins holds all lanes of all the points.
void UnlessIdle(Scope& scope, const plan::Margins& margins, std::span<const Indices> points,
                const std::function<void()>& body);

// How many steps from the coordinate `first` come before the margin, if each adds `step` to it.
Value StepsBefore(Scope& scope, const plan::Margin& margin, const Index& first, int64 step);

}  // namespace ingot::cpu
