#include "mesh/direction.h"

#include <string_view>

#include "benchmarks/bandwidth/bandwidth.h"
#include "datapath/operation.h"

namespace rdmascope::mesh {

Direction direction_of(const Json& parameters) {
  using datapath::Operation;
  const auto has = [&](std::string_view key, const Json& value) {
    const auto found = parameters.find(key);
    return found != parameters.end() && *found == value;
  };
  const auto is = [&](Operation op) { return has("op", datapath::traits_of(op).name); };
  // An atomic's answer is about as large as its request.
  if (has("bidirectional", true) || is(Operation::fetch_add) || is(Operation::cmp_swap))
    return Direction::both_ways;
  if (is(Operation::read)) return Direction::to_client;
  // The others wait for an answer as large as the message.
  const bool streams =
      has("benchmark", benchmarks::bandwidth::kBenchmark.name) || has("stream", true);
  return streams ? Direction::to_server : Direction::both_ways;
}

}  // namespace rdmascope::mesh
