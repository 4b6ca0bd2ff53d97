#pragma once

#include <span>

#include "result/result.h"

// A result of several ports at once. Its own figures are their total, and `details.ports` has each.
namespace rdmascope::result {

struct PortResult {
  std::string device;               // "mlx5_0:1"
  std::string peer_device;          // empty if it had none
  double link_bits_per_second = 0;  // 0 where unknown
  Result result;
};

Json to_json(const PortResult& port);

/// False where the list came to one port, since the result is then that port's own.
inline bool has_ports(const Result& result) {
  return result.details.contains("ports") && result.details["ports"].size() > 1;
}
/// None for a result of one port. Each has the parameters of the whole, but its name as `port`
/// in place of their number.
std::vector<PortResult> ports_in(const Result& whole);
/// Each result, followed by those of its ports.
std::vector<Result> with_ports(std::span<const Result> results);
/// Each result of one port, and in place of any other those of its ports.
std::vector<Result> by_port(std::span<const Result> results);

}  // namespace rdmascope::result
