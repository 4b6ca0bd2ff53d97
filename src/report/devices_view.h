#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "base/units.h"
#include "report/text.h"

namespace rdmascope::report {

inline std::string render_limits(const Json& limits) {
  std::vector<std::string> items;
  for (const auto& [name, value] : limits.items()) {
    std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    const bool is_bytes = name.ends_with("_bytes");
    if (value.is_number()) text = is_bytes ? format_size(value) : format_count(value);
    std::string label = is_bytes ? name.substr(0, name.rfind('_')) : name;
    if (is_bytes && limits.contains(label)) label += "_size";
    items.push_back(fmt::format("{} {}", label, printable(text)));
  }
  return wrap(fmt::format("{}", fmt::join(items, "; ")), 8) + '\n';
}

inline std::string render_port(const Json& port, const Style& style) {
  std::string text =
      style.bold(fmt::format("{}:{}", printable(port.value("name", "")), port.value("port", 0)));
  const double line_rate = port.value("link_bits_per_second", 0.0);
  text += fmt::format("  {}, {}, {}, MTU {} B, firmware {}", port.value("state", ""),
                      port.value("link_layer", ""),
                      line_rate > 0 ? fmt::format("{:g} Gb/s", line_rate / 1e9) : "unknown rate",
                      port.value("mtu_bytes", 0), printable(port.value("firmware", "")));
  if (port.value("lid", 0) != 0) text += fmt::format(", LID {}", port.value("lid", 0));
  if (port.contains("numa_node")) text += fmt::format(", NUMA node {}", port.value("numa_node", 0));
  if (port.value("software", false)) text += ", software device";
  if (port.contains("pcie")) {
    const Json& link = port["pcie"];
    text += fmt::format(
        "\nPCIe {} at {}{}: about {} Gb/s to host memory", link.value("mode", ""),
        port.value("pci_address", ""),
        link["mode"] == link["best_mode"] ? "" : " (it can do " + link.value("best_mode", "") + ")",
        format_number(link.value("ceiling_bits_per_second", 0.0) / 1e9));
  }
  if (port.contains("nearest_gpu")) {
    const std::string gpu = port["nearest_gpu"];
    text += fmt::format("\nnearest GPU: {} ({})", gpu, port["gpu_distances"].value(gpu, ""));
  }
  TextTable gids({"GID", "type", "interface", "address"}, 4);
  for (const Json& gid : port.at("gids")) {
    gids.add({gid.at("index").dump(), gid.value("type", ""), gid.value("interface", ""),
              gid.value("address", "")});
  }
  text += '\n' + (port.at("gids").empty() ? "no GID is usable from this network namespace\n"
                                          : gids.render(style));
  return text + "limits: " + render_limits(port.at("limits"));
}

/// A row for each GPU, and a column for its distance from each port.
inline std::string render_gpu_matrix(const Json& listing, const Style& style) {
  if (listing.at("gpus").empty()) return "";
  TextTable::Row headings{"GPU", "address", "name"};
  for (const Json& port : listing.at("devices"))
    headings.push_back(printable(port.value("name", "")));
  TextTable table(headings, headings.size());
  for (const Json& gpu : listing.at("gpus")) {
    TextTable::Row row{gpu.value("memory", "-"), gpu.value("address", ""),
                       printable(gpu.value("name", "no driver shows it"))};
    for (const Json& port : listing.at("devices"))
      row.push_back(port.at("gpu_distances").value(gpu.value("memory", row[1]), ""));
    table.add(std::move(row));
  }
  return table.render(style) +
         "PIX: one PCIe switch. PXB: several. PHB: the CPU. NODE: two host bridges. SYS: two NUMA "
         "nodes.\n\n";
}

/// `listing` is what `devices --json` writes.
inline std::string render_devices(const Json& listing, const Style& style) {
  std::string text;
  for (const Json& port : listing.at("devices")) text += render_port(port, style) + '\n';
  return text + render_gpu_matrix(listing, style) +
         "host:   " + render_limits(listing.at("host").at("limits"));
}

}  // namespace rdmascope::report
