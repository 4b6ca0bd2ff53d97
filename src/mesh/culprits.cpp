#include "mesh/culprits.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace rdmascope::mesh {
namespace {

using Kind = Culprit::Kind;
using Way = Culprit::Way;

/// A suspect is blamed when this much of its flows are bad, which allows for a few lucky ones.
constexpr double kBlameShare = 0.75;

struct JudgedFlow {
  Flow flow;
  bool bad = false;
  double slowdown = 0;
};

double quantile(std::vector<double> values, double fraction) {
  if (values.empty()) return 0;
  const auto position = static_cast<ptrdiff_t>(fraction * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, values.begin() + position);
  return values[static_cast<size_t>(position)];
}

void count_flow(const JudgedFlow& one, Culprit& culprit, std::vector<double>& slowdowns) {
  ++culprit.flows;
  if (!one.bad) return;
  ++culprit.bad_flows;
  slowdowns.push_back(one.slowdown);
}

/// Blames one suspect after another, and sets the flows that each explains aside.
class CulpritSearch {
 public:
  CulpritSearch(std::vector<JudgedFlow> judged, const std::vector<uint32_t>& host_of)
      : open_(std::move(judged)), host_of_(host_of) {}

  std::vector<Culprit> conclude() {
    if (std::ranges::all_of(open_, &JudgedFlow::bad)) return common_endpoint();
    for (const Way way : {Way::both, Way::from, Way::to}) {
      for (const Kind kind : {Kind::host, Kind::endpoint}) {
        while (const auto suspect = likeliest_suspect(kind, way)) blame(kind, way, *suspect);
      }
    }
    blame_links();
    return std::move(culprits_);
  }

 private:
  struct Evidence {
    uint32_t endpoint = 0;
    size_t flows = 0;
    size_t bad = 0;
    std::set<uint32_t> sound_partners;  // of its bad flows, those that have a good flow too
  };

  uint32_t group_of(Kind kind, uint32_t endpoint) const {
    return kind == Kind::host ? host_of_[endpoint] : endpoint;
  }

  /// The endpoint whose host, or which itself, has the most evidence against it.
  std::optional<uint32_t> likeliest_suspect(Kind kind, Way way) const {
    std::vector<bool> sound(host_of_.size());
    for (const auto& [flow, bad, slowdown] : open_) {
      const uint32_t from = group_of(kind, flow.from);
      const uint32_t to = group_of(kind, flow.to);
      if (!bad && from != to) sound[from] = sound[to] = true;
    }
    std::vector<Evidence> by_group(host_of_.size());
    const auto count = [&](uint32_t endpoint, uint32_t partner, bool bad) {
      Evidence& evidence = by_group[group_of(kind, endpoint)];
      evidence.endpoint = endpoint;
      ++evidence.flows;
      evidence.bad += bad ? 1 : 0;
      const uint32_t group = group_of(kind, partner);
      if (bad && sound[group]) evidence.sound_partners.insert(group);
    };
    for (const auto& [flow, bad, slowdown] : open_) {
      if (group_of(kind, flow.from) == group_of(kind, flow.to)) continue;
      if (way != Way::to) count(flow.from, flow.to, bad);
      if (way != Way::from) count(flow.to, flow.from, bad);
    }

    // One bad flow in one direction is as likely the link's fault.
    size_t most = way == Way::both ? 0 : 1;
    std::optional<uint32_t> suspect;
    for (const Evidence& evidence : by_group) {
      const bool mostly_bad =
          static_cast<double>(evidence.bad) >= kBlameShare * static_cast<double>(evidence.flows);
      if (mostly_bad && evidence.sound_partners.size() > most) {
        most = evidence.sound_partners.size();
        suspect = evidence.endpoint;
      }
    }
    return suspect;
  }

  void blame(Kind kind, Way way, uint32_t endpoint) {
    const uint32_t group = group_of(kind, endpoint);
    Culprit culprit{.kind = kind, .way = way, .first = endpoint};
    std::vector<double> slowdowns;
    std::erase_if(open_, [&](const JudgedFlow& one) {
      const bool leaves = group_of(kind, one.flow.from) == group;
      const bool enters = group_of(kind, one.flow.to) == group;
      const bool involved = (way != Way::to && leaves) || (way != Way::from && enters);
      if (involved && leaves != enters) count_flow(one, culprit, slowdowns);
      return involved;
    });
    culprit.slowdown = quantile(std::move(slowdowns), 0.5);
    culprits_.push_back(culprit);
  }

  void blame_links() {
    std::map<std::tuple<Kind, uint32_t, uint32_t>, std::vector<JudgedFlow>> links;
    for (const JudgedFlow& one : open_) {
      const auto [from, to] = one.flow;
      const Kind ends = host_of_[from] == host_of_[to] ? Kind::endpoint : Kind::host;
      const uint32_t own = group_of(ends, from);
      const uint32_t other = group_of(ends, to);
      links[{ends, std::min(own, other), std::max(own, other)}].push_back(one);
    }
    for (const auto& [ends, judged] : links) {
      const auto example = std::ranges::find_if(judged, &JudgedFlow::bad);
      if (example != judged.end()) culprits_.push_back(link_of(example->flow, judged));
    }
  }

  Culprit link_of(Flow example, const std::vector<JudgedFlow>& judged) const {
    Culprit link{.kind = Kind::link, .way = Way::from, .first = example.from, .second = example.to};
    const Flow reverse{example.to, example.from};
    const auto is_pair = [&](const JudgedFlow& one) {
      return one.flow == example || one.flow == reverse;
    };
    link.between_hosts = std::ranges::any_of(
        judged, [&](const JudgedFlow& one) { return one.bad && !is_pair(one); });
    std::vector<double> slowdowns;
    for (const JudgedFlow& one : judged) {
      if (link.between_hosts || is_pair(one)) count_flow(one, link, slowdowns);
      const bool goes_back =
          one.flow == reverse || host_of_[one.flow.from] != host_of_[example.from];
      if (one.bad && goes_back) link.way = Way::both;
    }
    link.slowdown = quantile(std::move(slowdowns), 0.5);
    return link;
  }

  /// Where nothing works, only the hub of a star stands out.
  std::vector<Culprit> common_endpoint() const {
    std::vector<Culprit> hubs;
    if (open_.empty()) return hubs;
    for (const uint32_t hub : {open_.front().flow.from, open_.front().flow.to}) {
      const auto touches = [hub](const JudgedFlow& v) {
        return v.flow.from == hub || v.flow.to == hub;
      };
      if (std::ranges::all_of(open_, touches)) {
        hubs.push_back(
            {.first = hub, .stands_alone = true, .bad_flows = open_.size(), .flows = open_.size()});
      }
    }
    if (hubs.size() > 1) hubs.clear();
    return hubs;
  }

  std::vector<JudgedFlow> open_;
  const std::vector<uint32_t>& host_of_;
  std::vector<Culprit> culprits_;
};

/// Flows inside a host are held against their like, since they never touch the fabric. The lower
/// quartile is the standard: one slow host of three already spoils two thirds of the flows.
std::vector<JudgedFlow> judge_speed(const std::vector<Observation>& observations,
                                    const std::vector<uint32_t>& host_of, double slow_factor) {
  std::vector<JudgedFlow> judged;
  for (const bool inside : {false, true}) {
    std::vector<Flow> flows;
    std::vector<double> costs;
    for (const auto& [flow, failed, cost, figure] : observations) {
      if (failed || cost <= 0 || (host_of[flow.from] == host_of[flow.to]) != inside) continue;
      flows.push_back(flow);
      costs.push_back(cost);
    }
    const double standard = quantile(costs, 0.25);
    for (size_t index = 0; index < flows.size(); ++index) {
      const double slowdown = costs[index] / standard;
      judged.push_back({flows[index], slowdown >= slow_factor, slowdown});
    }
  }
  return judged;
}

}  // namespace

std::set<Flow> find_slow_flows(const std::vector<Observation>& observations,
                               const std::vector<uint32_t>& host_of, double slow_factor) {
  std::set<Flow> slow;
  for (const JudgedFlow& one : judge_speed(observations, host_of, slow_factor)) {
    if (one.bad) slow.insert(one.flow);
  }
  return slow;
}

std::vector<Culprit> find_culprits(const std::vector<Observation>& observations,
                                   const std::vector<uint32_t>& host_of, double slow_factor) {
  std::vector<JudgedFlow> failures;
  failures.reserve(observations.size());
  for (const Observation& seen : observations) failures.push_back({seen.flow, seen.failed});
  std::vector<Culprit> culprits = CulpritSearch(std::move(failures), host_of).conclude();
  for (Culprit& culprit : culprits) culprit.broken = true;

  auto slow = CulpritSearch(judge_speed(observations, host_of, slow_factor), host_of).conclude();
  std::ranges::stable_sort(slow, [](const Culprit& one, const Culprit& other) {
    return std::pair(one.kind == Kind::link, -one.slowdown) <
           std::pair(other.kind == Kind::link, -other.slowdown);
  });
  culprits.insert(culprits.end(), slow.begin(), slow.end());
  return culprits;
}

}  // namespace rdmascope::mesh
