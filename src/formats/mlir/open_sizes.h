// Shape-polymorphic exports, whose sizes the inputs decide.
#pragma once

#include <functional>

#include "formats/device_program.h"
#include "formats/mlir/module.h"

namespace ingot::formats::mlir {

// The shapes of the entry's parameters. An open size comes from the input, or else from the axis of its name: the one
// that JAX gave it, or "PARAMETER.AXIS". `callee` finds a function, or gives null.
std::vector<Shape> ShapesOfParameters(const Module& module, const Operation& entry, const GivenSizes& given,
                                      const std::function<const Operation*(const std::string&)>& callee);

// Shapes are computed by operations on a few integers. Gives the elements of a value that is computed so from
// constants.
std::optional<Attribute> AsShapeConstant(ir::Value value);

// Gives a custom call's results the shapes that some of its operands hold, and removes those.
std::vector<ShapePtr> TakeShapeOperands(const Operation& op, std::span<const ShapePtr> declared, ir::Values& operands,
                                        std::vector<const Attribute*>& constants);

}  // namespace ingot::formats::mlir
