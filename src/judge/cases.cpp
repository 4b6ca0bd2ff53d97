#include "judge/cases.h"

#include <unordered_map>

namespace rdmascope::judge {
namespace {

using fabric::hash_of;
using Kind = Suspect::Kind;
using Way = Suspect::Way;

class SuspectFinder {
 public:
  SuspectFinder(const Evidence& evidence, Cases& cases)
      : evidence_(evidence),
        layout_(evidence.layout),
        map_(layout_.map),
        cases_(cases),
        ports_of_host_(layout_.endpoints()),
        minds_acks_(std::ranges::any_of(
            evidence.runs, [](const Observation& run) { return run.failed || run.loss > 0; })) {
    for (const uint32_t host : layout_.host_of) ++ports_of_host_[host];
  }

  void find_those_of(uint32_t number) {
    case_ = number;
    const Trial& trial = cases_.all[number];
    const Flow flow = trial.flow;
    add_end(flow.from, Way::from);
    add_end(flow.to, Way::to);
    if (map_.distance(flow) == fabric::Distance::in_leaf)
      add({.kind = Kind::inside, .number = map_.leaf_of(flow.from)});
    if (!layout_.is_inside_a_host(flow))
      add({.kind = Kind::rail, .number = flow.from}, layout_.rail_of[flow.from]);
    const bool has_direction = evidence_.rules.direction != Direction::both_ways;
    for (const auto& [zone, sign] : evidence_.zones_of(flow)) {
      if (sign == 0) continue;
      add({.kind = Kind::uplinks, .number = zone});
      if (has_direction) add({Kind::uplinks, sign > 0 ? Way::from : Way::to, false, zone});
    }
    add_path(trial, false);
    if (minds_acks_ && has_direction) add_path(trial, true);
  }

 private:
  void add(const Suspect& suspect, std::optional<uint64_t> id = {}) {
    const auto sort = static_cast<uint64_t>(suspect.kind) << 3 |
                      static_cast<uint64_t>(suspect.way) << 1 | (suspect.with_acks ? 1 : 0);
    const auto [known, is_new] =
        numbers_.try_emplace(hash_of(id.value_or(suspect.number), sort), cases_.suspects.size());
    if (is_new) {
      cases_.suspects.push_back(suspect);
      cases_.cases_of.emplace_back();
    }
    std::vector<uint32_t>& its_cases = cases_.cases_of[known->second];
    if (!its_cases.empty() && its_cases.back() == case_) return;
    its_cases.push_back(case_);
    cases_.all[case_].suspects.push_back(known->second);
  }

  void add_end(uint32_t endpoint, Way role) {
    const uint32_t host = layout_.host_of[endpoint];
    for (const Way way : {Way::both, role}) {
      if (ports_of_host_[host] > 1) add({Kind::port, way, false, endpoint});
      add({Kind::host, way, false, endpoint}, host);
    }
    if (map_.leaves_on_rail_of(endpoint) > 1)
      add({.kind = Kind::leaf, .number = map_.leaf_of(endpoint)});
  }

  void add_path(const Trial& trial, bool with_acks) {
    for (const fabric::Link& link : evidence_.links_of(trial, with_acks)) {
      const Way way = link.is_up ? Way::from : Way::to;
      add({Kind::link, way, with_acks, link.zone, link}, link.id);
      if (link.is_known && link.cable != 0)
        add({Kind::cable, Way::both, with_acks, link.zone, link}, link.cable);
      if (map_.is_whole(link.to) && link.to >= layout_.endpoints())
        add({Kind::spine, Way::both, with_acks, link.to, link});
      if (!link.is_dead_end || !minds_acks_) continue;
      add({Kind::dead_end, way, with_acks, link.zone, link}, hash_of(link.from, link.zone));
      if (link.is_up && link.zone < fabric::kPod)
        add({Kind::silent_spine, Way::both, with_acks, link.zone, link}, map_.pod_of(link.zone));
    }
  }

  const Evidence& evidence_;
  const Layout& layout_;
  const fabric::Map& map_;
  Cases& cases_;
  std::vector<uint32_t> ports_of_host_;
  /// Only a loss matters to an acknowledgement.
  bool minds_acks_;
  std::unordered_map<uint64_t, uint32_t> numbers_;
  uint32_t case_ = 0;
};

}  // namespace

Cases::Cases(const Evidence& evidence) {
  std::unordered_map<uint64_t, size_t> numbers;
  for (uint32_t index = 0; index < evidence.runs.size(); ++index) {
    const Observation& run = evidence.runs[index];
    if (!run.is_plain() || run.is_void) continue;
    const uint64_t key =
        hash_of(hash_of(run.flow.from, run.flow.to), 2 * run.label + (run.is_loaded ? 1 : 0));
    const auto [known, is_new] = numbers.try_emplace(key, all.size());
    if (is_new) all.push_back({static_cast<const Trial&>(run)});
    all[known->second].runs.push_back(index);
  }
  SuspectFinder finder(evidence, *this);
  for (uint32_t number = 0; number < all.size(); ++number) finder.find_those_of(number);
}

}  // namespace rdmascope::judge
