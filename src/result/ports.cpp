#include "result/ports.h"

#include "result/format.h"

namespace rdmascope::result {

Json to_json(const PortResult& port) {
  Json entry{{"device", port.device}, {"peer_device", port.peer_device}};
  if (port.link_bits_per_second > 0) entry["link_bits_per_second"] = port.link_bits_per_second;
  entry.update(port.result.metrics);
  entry.update(to_json(port.result));
  return entry;
}

std::vector<PortResult> ports_in(const Result& whole) {
  std::vector<PortResult> ports;
  if (!has_ports(whole)) return ports;
  for (const Json& entry : whole.details["ports"]) {
    PortResult port{entry.at("device"), entry.value("peer_device", ""),
                    entry.value("link_bits_per_second", 0.0), result_from_json(entry)};
    port.result.benchmark = whole.benchmark;
    port.result.repetition = whole.repetition;
    port.result.parameters = whole.parameters;
    port.result.parameters.erase("ports");
    port.result.parameters["port"] = port.device;
    ports.push_back(std::move(port));
  }
  return ports;
}

std::vector<Result> with_ports(std::span<const Result> results) {
  std::vector<Result> all;
  for (const Result& whole : results) {
    all.push_back(whole);
    for (PortResult& port : ports_in(whole)) all.push_back(std::move(port.result));
  }
  return all;
}

std::vector<Result> by_port(std::span<const Result> results) {
  std::vector<Result> all = with_ports(results);
  std::erase_if(all, has_ports);
  return all;
}

}  // namespace rdmascope::result
