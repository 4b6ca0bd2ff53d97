#include "fabric/topology.h"

#include <fmt/format.h>

#include <sstream>

#include "base/text.h"
#include "host/host_list.h"

namespace rdmascope::fabric {
namespace {

Error bad_line(std::string_view line, std::string_view problem) {
  return usage_error(fmt::format("\"{}\" {}", printable(line.substr(0, 80)), problem),
                     "give Slurm's topology.conf, the output of ibnetdiscover, or lines such as "
                     "node[01-16]/mlx5_0 leaf1");
}

std::vector<std::string> words_of(const std::string& line) {
  std::istringstream stream(line.substr(0, line.find('#')));
  return {std::istream_iterator<std::string>(stream), {}};
}

std::string guid_key(uint64_t guid) { return fmt::format("guid {:x}", guid); }

void read_slurm_line(const std::string& line, Topology& topology) {
  std::map<std::string, std::string> values;
  for (const std::string& word : words_of(line)) {
    const size_t sign = word.find('=');
    if (sign == word.npos) throw bad_line(line, "has a word that is no KEY=VALUE");
    std::erase(values[lower_case(word.substr(0, sign))] = word.substr(sign + 1), '"');
  }
  const std::string name = values["switchname"] + values["blockname"];
  if (name.empty() && !values["nodes"].empty()) throw bad_line(line, "names no switch");
  // scontrol also lists, for a switch above others, all the nodes below it.
  for (const std::string& child : host::expand_hosts(values["switches"]))
    topology.neighbours[child].insert(name);
  if (!values["switches"].empty()) return;
  for (const std::string& node : host::expand_hosts(values["nodes"]))
    topology.leaves.emplace(lower_case(node), name);
}

/// `current` is the switch whose record the line is in, or empty.
void read_ibnetdiscover_line(const std::string& line, std::string& current, Topology& topology) {
  // What stands in quotes: an id, and then a description.
  const std::vector<std::string> parts = split(line, '"');
  if (parts.size() < 3 || line.starts_with('#')) return;
  const std::string& id = parts[1];
  const std::string description = parts.size() > 4 ? parts[3] : "";
  if (!line.starts_with('[')) {
    current = line.starts_with("Switch") ? id : "";
    topology.descriptions[current] = description;
  } else if (!current.empty() && id.starts_with("S-")) {
    topology.neighbours[current].insert(id);
  } else if (!current.empty()) {
    const std::string after = parts[2].substr(0, parts[2].find_first_of(")#"));
    const size_t open = after.find('(');
    const std::string guid =
        open == after.npos ? id.substr(id.find('-') + 1) : after.substr(open + 1);
    const auto number = parse_plain<uint64_t>(guid, 16);
    if (!number) throw bad_line(line, "has no GUID");
    topology.leaves[guid_key(*number)] = current;
    // rdma-ndd describes an adapter as "HOST DEVICE".
    if (const std::vector<std::string> words = words_of(description); words.size() == 2)
      topology.leaves.emplace(lower_case(words[0] + "/" + words[1]), current);
  }
}

void read_plain_line(const std::string& line, Topology& topology) {
  std::vector<std::string> words = words_of(line);
  if (words.empty()) return;
  // As a spreadsheet saves two columns.
  if (const size_t comma = words[0].find_last_of(",;"); words.size() == 1 && comma != line.npos)
    words = {words[0].substr(0, comma), words[0].substr(comma + 1)};
  if (words.size() != 2 || words[1].empty()) throw bad_line(line, "is not a host and its switch");
  for (const std::string& port : host::expand_hosts(words[0])) {
    const auto [known, is_new] = topology.leaves.emplace(lower_case(port), words[1]);
    if (known->second != words[1])
      throw bad_line(line, fmt::format("moves {} from {}", port, printable(known->second)));
  }
}

}  // namespace

Topology Topology::parse(std::string_view text, std::string_view file_name) {
  const std::string lower = lower_case(text);
  const bool is_of_slurm =
      lower.find("switchname=") != lower.npos || lower.find("blockname=") != lower.npos;
  const bool is_of_ibnetdiscover = text.find("\"S-") != text.npos;
  Topology topology;
  std::string current;
  std::string line;
  size_t number = 0;
  for (const std::string& piece : host::lines_of(text)) try {
      ++number;
      line += piece;
      if (line.ends_with('\\')) {
        line.pop_back();
        continue;
      }
      if (is_of_ibnetdiscover) {
        read_ibnetdiscover_line(line, current, topology);
      } else {
        is_of_slurm ? read_slurm_line(line, topology) : read_plain_line(line, topology);
      }
      line.clear();
      if (topology.leaves.size() > 16 * host::kMostHosts)
        throw bad_line(piece, "makes too many ports");
    } catch (const Error& error) {
      Fault fault = error.fault();
      fault.message = fmt::format("{}, line {}: {}", file_name, number, fault.message);
      throw Error(std::move(fault));
    }
  if (topology.leaves.empty()) throw bad_line(file_name, "puts no host on a switch");
  return topology;
}

std::string Topology::leaf_of(std::span<const std::string> host_names,
                              const PortOffer& port) const {
  std::vector keys{guid_key(be64toh(port.gid.global.interface_id))};
  for (const std::string& ending : {"/" + port.port, "/" + port.device(), std::string()}) {
    for (const std::string& name : host_names) {
      keys.push_back(lower_case(name + ending));
      keys.push_back(lower_case(name.substr(0, name.find('.')) + ending));
    }
  }
  for (const std::string& key : keys) {
    if (const auto found = leaves.find(key); found != leaves.end()) return found->second;
  }
  return "";
}

}  // namespace rdmascope::fabric
