#include <fmt/ranges.h>

#include "report/views.h"

namespace rdmascope::report {

// The views of doctor and of devices, which tell of hosts and measure nothing.
namespace {

constexpr size_t kFindingColumn = 30;

Blocks examination_view(const result::Examination& check) {
  using result::Health;
  const bool has_failed = check.status == Health::failed;
  const Tone tone = has_failed                        ? Tone::red
                    : check.status == Health::warning ? Tone::yellow
                                                      : Tone::plain;
  Blocks blocks = labelled(fmt::format("{:<8}{:<21}", has_failed ? "FAILED" : name_of(check.status),
                                       (check.side == "server" ? "peer: " : "") + check.name),
                           tone, check.finding, kFindingColumn);
  if (check.remedy.empty() || has_failed) return blocks;
  return blocks + Line{fmt::format("{:{}}{}: {}", "", kFindingColumn,
                                   check.remedy.starts_with("export ") ? "these work"
                                   : check.status == Health::ok        ? "if so"
                                                                       : "remedy",
                                   check.remedy)};
}

Line limits_line(std::string heading, const Json& limits) {
  std::vector<std::string> items;
  for (const auto& [name, value] : limits.items()) {
    std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    const bool is_bytes = name.ends_with("_bytes");
    if (value.is_number()) text = is_bytes ? format_size(value) : format_count(value);
    std::string label = is_bytes ? name.substr(0, name.rfind('_')) : name;
    if (is_bytes && limits.contains(label)) label += "_size";
    items.push_back(fmt::format("{} {}", label, text));
  }
  return labelled(std::move(heading), Tone::plain, fmt::format("{}", fmt::join(items, "; ")), 8);
}

Blocks port_view(const host::PortFacts& port) {
  const double line_rate = port.link_bits_per_second;
  std::string text =
      fmt::format(" {}, {}, {}, MTU {} B, firmware {}", port.state, port.link_layer,
                  line_rate > 0 ? fmt::format("{:g} Gb/s", line_rate / 1e9) : "unknown rate",
                  port.mtu_bytes, port.firmware);
  if (port.cables) text += fmt::format(", a bond of {} cables", *port.cables);
  if (port.lid != 0) text += fmt::format(", LID {}", port.lid);
  if (port.numa_node) text += fmt::format(", NUMA node {}", *port.numa_node);
  if (port.software) text += ", software device";
  Blocks blocks = labelled(fmt::format("{}:{}", port.name, port.port), Tone::bold, text);
  if (const auto& link = port.pcie) {
    blocks += Line{fmt::format(
        "PCIe {} at {}{}: about {} Gb/s to host memory", link->mode, port.pci_address.value_or(""),
        link->mode == link->best_mode ? "" : " (it can do " + link->best_mode + ")",
        format_number(link->ceiling_bits_per_second / 1e9))};
  }
  if (port.data_direct) blocks += Line{"Data Direct to GPU memory at " + *port.data_direct};
  if (port.nearest_gpu && port.gpu_distances)
    blocks += Line{fmt::format("nearest GPU: {} ({})", *port.nearest_gpu,
                               port.gpu_distances->at(*port.nearest_gpu))};
  TextTable gids({"GID", "type", "interface", "address"}, 4);
  for (const host::GidFacts& gid : port.gids.value_or(std::vector<host::GidFacts>()))
    gids.add({std::to_string(gid.index), gid.type, gid.interface, gid.address});
  blocks +=
      gids.rows.size() > 1 ? Blocks(gids) : Line{"no GID is usable from this network namespace"};
  return blocks + limits_line("limits:", port.limits);
}

/// A row for each GPU, and a column for its distance from each port.
Blocks gpu_matrix_view(std::span<const host::PortFacts> ports,
                       std::span<const host::GpuFacts> gpus) {
  if (gpus.empty()) return {};
  Row headings{"GPU", "address", "name"};
  for (const host::PortFacts& port : ports) headings.push_back(port.name);
  TextTable table(headings, headings.size());
  for (const host::GpuFacts& gpu : gpus) {
    const bool has_driver = !gpu.memory.empty();
    Row row{has_driver ? gpu.memory : "-", gpu.address,
            has_driver ? gpu.name : "no driver shows it"};
    for (const host::PortFacts& port : ports)
      row.push_back(
          port.gpu_distances ? port.gpu_distances->at(has_driver ? gpu.memory : gpu.address) : "");
    table.add(std::move(row));
  }
  return table +
         Line{
             "PIX: one PCIe switch. PXB: several. PHB: the CPU. NODE: two host bridges. SYS: two "
             "NUMA nodes."} +
         Line();
}

}  // namespace

Blocks doctor_view(Results results) {
  Blocks blocks;
  for (const Result& result : results) {
    for (const result::Examination& check : result.details.checks)
      blocks += examination_view(check);
  }
  return blocks;
}

Blocks devices_view(const host::Facts& host, std::span<const host::PortFacts> ports,
                    std::span<const host::GpuFacts> gpus) {
  Blocks blocks;
  for (const host::PortFacts& port : ports) blocks += port_view(port) + Line();
  return blocks + gpu_matrix_view(ports, gpus) + limits_line("host:  ", host.limits);
}

}  // namespace rdmascope::report
