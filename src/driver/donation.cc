#include "driver/donation.h"

#include <deque>
#include <map>

#include "driver/prepare.h"

namespace ingot::driver {

Dims ChooseDonors(const ir::Graph& graph, std::vector<formats::DeviceProgram::Donation> donations) {
  const std::vector<Shape> arguments = Leaves(ShapeUtil::MakeTupleShape(ParameterShapes(graph)));
  const std::vector<Shape> results = Leaves(graph.root()->shape);
  Dims donors(results.size(), -1);
  std::vector<bool> is_seen(arguments.size());
  std::erase_if(donations, [&](const auto& donation) {
    const auto [parameter, result] = donation;
    const Shape& shape = arguments[parameter];
    if (is_seen[parameter] || shape != ArrayShape(shape.element_type(), shape.dimensions())) return true;
    is_seen[parameter] = true;
    if (result < 0 || result >= std::ssize(results) || donors[result] >= 0 ||
        ByteSize(results[result]) != ByteSize(shape))
      return false;
    donors[result] = parameter;
    return true;
  });
  for (const bool by_shape : {true, false}) {
    const auto key = [&](const Shape& shape) { return by_shape ? ToString(shape) : std::to_string(ByteSize(shape)); };
    std::map<std::string, std::deque<int64>> free;
    for (int64 i = 0; i < std::ssize(results) && !donations.empty(); ++i) {
      if (donors[i] < 0) free[key(results[i])].push_back(i);
    }
    std::erase_if(donations, [&](const auto& donation) {
      std::deque<int64>& candidates = free[key(arguments[donation.parameter])];
      if (candidates.empty()) return false;
      donors[candidates.front()] = donation.parameter;
      candidates.pop_front();
      return true;
    });
  }
  return donors;
}

ir::GraphPtr WithDonors(const ir::GraphPtr& graph, const Dims& donors) {
  std::map<int64, int64> results;
  for (int64 result = 0; result < std::ssize(donors); ++result) {
    if (donors[result] >= 0) results[donors[result]] = result;
  }
  if (results.empty()) return graph;
  return WithArrayParameters(*graph, [&](ir::Builder&, ir::ParameterInfo& info) {
    if (results.contains(info.number)) info.aliased_result = results[info.number];
    return nullptr;
  });
}

}  // namespace ingot::driver
