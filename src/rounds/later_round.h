#pragma once

#include "rounds/round_plan.h"

namespace rdmascope {

/// Disjoint flows, of which those that are under suspicion do not meet.
class LaterRound {
 public:
  explicit LaterRound(const Fieldwork& work)
      : work_(work), is_busy_(work.evidence.layout.endpoints()) {}

  bool is_free(uint32_t endpoint) const { return !is_busy_[endpoint]; }
  bool has_room_for(Flow flow) const {
    return is_free(flow.from) && is_free(flow.to) && work_.can_run(flow) &&
           (!work_.runs_alone || trials.empty());
  }

  bool add(const Trial& trial) {
    if (!has_room_for(trial.flow)) return false;
    is_busy_[trial.flow.from] = is_busy_[trial.flow.to] = true;
    for (const fabric::Link& link : work_.evidence.links_of(trial)) links_.insert(link.id);
    trials.push_back(trial);
    return true;
  }

  /// All of them or none.
  bool add_load(const Trials& load) {
    if (!std::ranges::all_of(load, [&](const Trial& trial) {
          return has_room_for(trial.flow) && !may_meet_a_suspect(trial);
        }))
      return false;
    for (const Trial& trial : load) {
      add(trial);
      for (const auto& zone : work_.evidence.zones_of(trial.flow)) taken_[zone] = is_busy_.size();
    }
    return true;
  }

  /// Most that are run for the first time are cleared, so a large leaf takes several of those.
  bool add_apart(const Trial& trial, bool is_decisive) {
    constexpr size_t kPortsForAFlow = 32;
    const judge::Evidence& evidence = work_.evidence;
    if (!evidence.rules.share_links) return add(trial);
    const auto zones = evidence.zones_of(trial.flow);

    const auto is_taken = [&](const auto& zone) {
      const size_t room = zone.first >= fabric::kPod
                              ? is_busy_.size()
                              : evidence.layout.map.ports_on(zone.first) / kPortsForAFlow;
      return taken_[zone] >= (is_decisive ? 1 : std::max<size_t>(room, 1));
    };
    if (!has_room_for(trial.flow) || std::ranges::any_of(zones, is_taken) || shares_a_link(trial))
      return false;
    add(trial);
    for (const auto& zone : zones) taken_[zone] += is_decisive ? is_busy_.size() : 1;
    return true;
  }

  /// Where no leaves are known, a control is as likely to meet a suspect wherever it runs.
  bool may_meet_a_suspect(const Trial& trial) const {
    return shares_a_link(trial) ||
           std::ranges::any_of(work_.evidence.zones_of(trial.flow), [&](const auto& zone) {
             const auto found = taken_.find(zone);
             return zone.second != 0 && found != taken_.end() &&
                    found->second >= (zone.first < fabric::kPod ? 1 : is_busy_.size());
           });
  }

  Trials trials;

 private:
  bool shares_a_link(const Trial& trial) const {
    return work_.evidence.rules.share_links &&
           std::ranges::any_of(work_.evidence.links_of(trial),
                               [&](const fabric::Link& link) { return links_.contains(link.id); });
  }

  const Fieldwork& work_;
  std::vector<bool> is_busy_;
  std::set<uint64_t> links_;
  std::map<std::pair<uint32_t, int>, size_t> taken_;
};

}  // namespace rdmascope
