#include "judge/drift.h"

#include "base/text.h"
#include "base/units.h"

namespace rdmascope::judge {
namespace {

/// A port whose value is not its rail's usual one.
struct Oddity {
  const Member& member;
  const MemberPort& port;
  std::string own;
  std::string usual;
  size_t ports_of_rail = 0;

  uint64_t number() const { return number_in(own); }
  bool is_lower() const { return number() < number_in(usual); }
  static uint64_t number_in(const std::string& text) {
    return parse_plain<uint64_t>(text).value_or(UINT64_MAX);
  }
};

struct Setting {
  /// Among a port's settings, or one that `value_of` knows.
  std::string_view name;
  std::string_view title;
  bool is_of_host = false;
  /// Without it, a difference affects no traffic.
  bool (*does_harm)(const Oddity&) = nullptr;
  const char* effect = "";
  const char* remedy = "";
  /// Of two values that are equally common, the lower is the odd one. Otherwise neither is blamed.
  bool has_order = false;
};

bool is_lower(const Oddity& odd) { return odd.is_lower(); }
bool always(const Oddity& /*odd*/) { return true; }

bool shares_its_subnet(const Oddity& odd) {
  const std::string& subnet = odd.port.offer.subnet;
  return !subnet.empty() &&
         std::ranges::count(odd.member.survey.offers, subnet, &PortOffer::subnet) > 1;
}

bool is_behind_its_link(const Oddity& odd) {
  const auto& facts = odd.port.opened.facts;
  return facts && facts->pcie && facts->pcie->mode != facts->pcie->best_mode &&
         facts->pcie->ceiling_bits_per_second < facts->link_bits_per_second;
}

constexpr const char* kQosRemedy = "compare dcb pfc show and dcb app show with a sound port's";

const auto kSettings = std::to_array<Setting>({
    {"mtu", "RDMA MTU", false, is_lower,
     "all its connections take smaller packets, and a library that assumes one MTU fails",
     "give its interface its peers' MTU: sudo ip link set DEV mtu N", true},
    {"gid", "GID", false, always, "GIDs of two kinds cannot talk",
     "compare rdmascope devices with a sound host's"},
    {"pcie_link", "PCIe link", false, is_behind_its_link, "that carries less than its port",
     "reseat the card and its riser, and look for a limit on that slot in the BIOS", true},
    {"pcie_read_request", "largest PCIe read request", false, is_lower,
     "it fetches what it sends in smaller pieces", "compare MaxReadReq in sudo lspci -vv", true},
    {"memlock", "memlock limit", true,
     [](const Oddity& odd) { return odd.is_lower() && odd.number() < kGiB; },
     "a job cannot register its memory there",
     "set memlock to unlimited in limits.conf, and LimitMEMLOCK=infinity for the launcher", true},
    {"arp", "set of ARP settings", false, shares_its_subnet,
     "its host has several ports in that subnet, so one may answer for another",
     "set them as its peers have them, with sysctl"},
    {"neighbour_table", "neighbour table's limit", true,
     [](const Oddity& odd) { return odd.is_lower() && odd.number() < odd.ports_of_rail; },
     "it cannot hold all the ports of its rail", "sudo sysctl net.ipv4.neigh.default.gc_thresh3=N",
     true},
    {"lossless_priorities", "list of priorities with PFC", false, always,
     "it loses packets where its peers pause, or pauses where they do not", kQosRemedy},
    {"dscp_map", "map from DSCP to priority", false, always,
     "its traffic may take another priority", kQosRemedy},
    {"traffic_class", "forced traffic class", false, always, "that overrides the class of its QPs",
     "compare /sys/class/infiniband/*/tc/1/traffic_class with a sound port's"},
    {"interface_mtu", "interface's MTU"},
    {"firmware", "firmware"},
    {"driver", "driver"},
    {"kernel", "kernel", true},
});

/// Empty where it is not known.
std::string value_of(std::string_view name, const Member& member, const host::PortFacts& port) {
  if (name == "mtu") return std::to_string(port.mtu_bytes);
  if (name == "firmware") return port.firmware;
  if (name == "kernel") return member.facts.kernel;
  if (name == "pcie_link") return port.pcie ? port.pcie->mode : "";
  if (name == "gid") return port.gid ? port.gid->type : "";
  const auto& settings = port.settings;
  return settings && settings->contains(std::string(name)) ? settings->at(std::string(name)) : "";
}

class Drift {
 public:
  Drift(const Membership& membership, result::Result& result)
      : membership_(membership), result_(result) {}

  void compare(const Setting& setting, const std::vector<uint32_t>& rail) {
    std::map<std::string, std::vector<uint32_t>> by_value;
    for (const uint32_t endpoint : rail) {
      const auto& facts = membership_.endpoints[endpoint].opened.facts;
      if (facts)
        by_value[value_of(setting.name, membership_.member_of(endpoint), *facts)].push_back(
            endpoint);
    }
    by_value.erase("");
    if (by_value.size() < 2) return;
    const auto rank_of = [](const auto& entry) {
      return std::tuple(entry.second.size(), Oddity::number_in(entry.first), entry.first);
    };
    const auto usual = std::ranges::max_element(by_value, {}, rank_of);
    for (const auto& [value, endpoints] : by_value) {
      if (value == usual->first) continue;
      const bool stands_out = setting.has_order || endpoints.size() < usual->second.size();
      for (const uint32_t endpoint : endpoints) {
        const Oddity odd{membership_.member_of(endpoint), membership_.endpoints[endpoint], value,
                         usual->first, rail.size()};
        take(setting, odd, stands_out && setting.does_harm != nullptr && setting.does_harm(odd));
      }
    }
  }

  std::vector<result::Finding> conclude() {
    for (const auto& [text, names] : notes_)
      result_.warn(fmt::format("note: {} {}", list_names(names, 4), text));
    return std::move(findings_);
  }

 private:
  void take(const Setting& setting, const Oddity& odd, bool does_harm) {
    const std::string& name = setting.is_of_host ? odd.member.host : odd.port.name;
    // The interface's MTU is only the reason for the port's.
    if (!named_.emplace(name, setting.name == "interface_mtu" ? "mtu" : setting.name).second)
      return;
    const std::string text = fmt::format("differs: its {} is {:.80}, and its peers' {:.80}",
                                         setting.title, odd.own, odd.usual);
    if (!does_harm) {
      constexpr size_t kMostNotes = 16;
      if (notes_.size() < kMostNotes || notes_.contains(text)) notes_[text].push_back(name);
      return;
    }
    findings_.push_back({setting.is_of_host ? result::Part::host : result::Part::endpoint,
                         result::Problem::differs,
                         {name},
                         {.message = name + " " + text,
                          .cause = setting.effect,
                          .remedy = setting.remedy,
                          .host = odd.member.host}});
  }

  const Membership& membership_;
  result::Result& result_;
  std::set<std::pair<std::string, std::string_view>> named_;
  std::map<std::string, std::vector<std::string>> notes_;
  std::vector<result::Finding> findings_;
};

}  // namespace

std::vector<result::Finding> find_drift(const Membership& membership, const Rails& rails,
                                        result::Result& result) {
  Drift drift(membership, result);
  for (const Setting& setting : kSettings) {
    for (const std::vector<uint32_t>& rail : rails.rails) drift.compare(setting, rail);
  }
  return drift.conclude();
}

}  // namespace rdmascope::judge
