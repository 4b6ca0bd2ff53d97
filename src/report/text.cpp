#include "report/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "result/statistic.h"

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
    text += paragraph(fmt::format("{}: {}, Linux {}{}", host.value("role", ""),
                                  host.value("name", ""), host.value("kernel", ""),
                                  describe_device(host.value("device", Json::object()))),
                      2);
    if (const auto others = host.value("other_ports", std::vector<std::string>());
        !others.empty()) {
      const bool is_server = host.value("role", "") == name_of(Side::server);
      text +=
          "  " + paragraph(fmt::format("it also has {}; choose with {}", fmt::join(others, ", "),
                                       is_server ? "--peer-device" : "--device"),
                           4);
    }
  }
  if (hosts.size() > kMostShown) text += fmt::format("and {} more\n", hosts.size() - kMostShown);
  return text;
}

std::string render_origin(const result::Document& document) {
  const Json& tool = document.tool;
  const std::string command =
      fmt::format("{}", fmt::join(tool.value("command", std::vector<std::string>()), " "));
  return fmt::format("{}\nversion {}, started {}\n{}", printable(command),
                     printable(tool.value("version", "unknown")),
                     printable(tool.value("started", "unknown")), render_hosts(document.hosts));
}

std::string render_fault(const Fault& fault, const Style& style) {
  std::string headline = fault.headline();
  if (fault.count > 1) headline += fmt::format(", {} times", format_count(fault.count));
  if (!fault.side.empty() && fault.side != "client") {
    headline = fmt::format("on the {} ({}): {}", fault.side, fault.host, headline);
  } else if (fault.error_number != 0 && !fault.is_relayed && !fault.side.empty()) {
    headline += " on " + fault.host;
  }
  // Not wrapped, so that a remedy can be pasted and a message searched for.
  std::string text = style.red("error:") + " " + printable(headline) + '\n';
  if (!fault.cause.empty()) text += "  cause:  " + printable(fault.cause) + '\n';
  if (!fault.remedy.empty()) text += "  remedy: " + printable(fault.remedy) + '\n';
  return text;
}

std::string render_problems(Results results, const Style& style) {
  std::string text;
  std::set<std::string_view> warned;
  // Kept apart by message, since add_error goes through all that it has.
  std::map<std::pair<std::string_view, std::string_view>, size_t> places;
  std::vector<Result> alike;
  for (const Result& result : results) {
    for (const std::string& warning : result.warnings) {
      if (warned.insert(warning).second)
        text += style.yellow("warning:") + " " + paragraph(warning, 9);
    }
    for (const Fault& fault : result.errors) {
      const size_t place =
          places.try_emplace({fault.message, fault.host}, places.size()).first->second;
      alike.resize(places.size());
      alike[place].add_error(fault);
    }
  }
  for (const Result& group : alike) {
    for (const Fault& fault : group.errors) text += render_fault(fault, style);
  }
  return text;
}

TextTable::Row distribution_headings() {
  return {"count", "mean", "p50", "p90", "p99", "p99.9", "max"};
}

TextTable::Row distribution_cells(const stats::Distribution& samples,
                                  const std::function<std::string(double)>& format) {
  using enum result::Statistic;
  TextTable::Row cells{format_count(samples.count)};
  for (const result::Statistic statistic : {mean, p50, p90, p99, p999, max}) {
    const double time = statistic_of(samples, statistic);
    const bool has_enough = samples.count >= fewest_samples(statistic, 1);
    cells.push_back(!has_enough ? "-" : format ? format(time) : format_time(time));
  }
  return cells;
}

TextTable::Row operator+(TextTable::Row first, const TextTable::Row& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string paragraph(std::string_view text, size_t indent) {
  return wrap(printable(text), indent) + '\n';
}

std::string in_capitals(std::string text) {
  for (char& letter : text)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return text;
}

}  // namespace rdmascope::report
