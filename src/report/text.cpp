#include "report/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace rdmascope::report {
namespace {

std::string describe_device(const Json& device) {
  if (device.empty()) return "";
  const Json gid = device.value("gid", Json::object());
  return fmt::format(", {}:{}, GID {} ({}, {}), MTU {} B", device.value("name", ""),
                     device.value("port", 0), gid.value("index", 0), gid.value("address", ""),
                     gid.value("type", ""), device.value("mtu_bytes", 0));
}

}  // namespace

std::string render_hosts(const Json& hosts) {
  constexpr size_t kMostShown = 4;
  std::string text;
  for (size_t index = 0; index < std::min(hosts.size(), kMostShown); ++index) {
    const Json& host = hosts[index];
    text += wrap(printable(fmt::format("{}: {}, Linux {}{}", host.value("role", ""),
                                       host.value("name", ""), host.value("kernel", ""),
                                       describe_device(host.value("device", Json::object())))),
                 2) +
            '\n';
  }
  if (hosts.size() > kMostShown) text += fmt::format("and {} more\n", hosts.size() - kMostShown);
  return text;
}

std::string render_fault(const Fault& fault, const Style& style) {
  std::string headline = fault.headline();
  if (fault.count > 1) headline += fmt::format(", {} times", format_count(fault.count));
  if (!fault.side.empty() && fault.side != "client") {
    headline = fmt::format("on the {} ({}): {}", fault.side, fault.host, headline);
  } else if (fault.error_number != 0 && !fault.side.empty()) {
    headline += " on " + fault.host;
  }
  // Not wrapped, so that a remedy can be pasted and a message searched for.
  std::string text = style.red("error:") + " " + printable(headline) + '\n';
  if (!fault.cause.empty()) text += "  cause:  " + printable(fault.cause) + '\n';
  if (!fault.remedy.empty()) text += "  remedy: " + printable(fault.remedy) + '\n';
  return text;
}

std::string render_problems(Results results, const Style& style) {
  result::Result all;
  for (const result::Result& result : results) {
    for (const std::string& warning : result.warnings) all.warn(warning);
    for (const Fault& fault : result.errors) all.add_error(fault);
  }
  std::string text;
  for (const std::string& warning : all.warnings) {
    text += style.yellow("warning:") + " " + wrap(printable(warning), 9) + '\n';
  }
  for (const Fault& fault : all.errors) text += render_fault(fault, style);
  return text;
}

TextTable::Row distribution_headings() {
  return {"count", "mean", "p50", "p90", "p99", "p99.9", "max"};
}

TextTable::Row distribution_cells(const stats::Distribution& samples) {
  if (samples.count == 0) return {"0", "-", "-", "-", "-", "-", "-"};
  const auto percentile = [&](double percent, uint64_t fewest) {
    return samples.count < fewest ? "-" : format_time(samples.percentile(percent));
  };
  return {format_count(samples.count), format_time(samples.mean()), percentile(50, 1),
          percentile(90, 10),          percentile(99, 100),         percentile(99.9, 1000),
          format_time(samples.max)};
}

TextTable::Row operator+(TextTable::Row first, const TextTable::Row& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<std::string> varying_parameters(Results results) {
  std::vector<std::string> keys;
  for (const result::Result& result : results) {
    for (const auto& parameter : result.parameters.items()) {
      const auto differs = [&](const result::Result& other) {
        return other.parameters.value(parameter.key(), parameter.value()) != parameter.value();
      };
      if (std::ranges::count(keys, parameter.key()) == 0 && std::ranges::any_of(results, differs)) {
        keys.push_back(parameter.key());
      }
    }
  }
  return keys;
}

std::string parameter_text(const result::Result& result, const std::string& key) {
  const Json value = result.parameters.value(key, Json());
  if (value.is_null()) return "";
  if (value.is_string()) return value;
  if (!value.is_number_integer()) return value.dump();
  if (key.ends_with("_ns")) return format_duration(Duration(value.get<int64_t>()));
  const bool is_bytes = key == "size" || key == "mtu" || key == "inline" || key.ends_with("_bytes");
  return is_bytes ? format_size(value) : format_count(value);
}

}  // namespace rdmascope::report
