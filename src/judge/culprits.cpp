#include "judge/culprits.h"

#include "stats/inference.h"

namespace rdmascope::judge {
namespace {

using Kind = Culprit::Kind;
using Way = Culprit::Way;

/// A suspect is blamed when this much of its flows are bad, which allows for a few lucky ones.
constexpr double kBlameShare = 0.75;

struct FlowCount {
  size_t flows = 0;
  size_t bad = 0;

  void add(bool is_bad) {
    ++flows;
    bad += is_bad ? 1 : 0;
  }
  bool has_good_flow() const { return bad < flows; }
  bool is_bad_in(double share) const {
    return static_cast<double>(bad) >= share * static_cast<double>(flows);
  }
};

/// A host's or endpoint's flows as their client, and as their server.
using TallyByRole = std::array<FlowCount, 2>;

void count_flow(const JudgedFlow& one, Culprit& culprit, std::vector<double>& slowdowns) {
  ++culprit.flows;
  if (!one.bad) return;
  culprit.bad_flows.push_back(one.flow);
  slowdowns.push_back(one.slowdown);
}

/// Blames one suspect after another, and sets the flows that each explains aside.
class CulpritSearch {
 public:
  CulpritSearch(std::vector<JudgedFlow> judged, const Layout& layout)
      : open_(std::move(judged)), host_of_(layout.host_of), rail_of_(layout.rail_of) {}

  std::vector<Culprit> conclude() {
    if (std::ranges::none_of(open_, &JudgedFlow::bad)) return {};
    if (std::ranges::all_of(open_, &JudgedFlow::bad)) return common_endpoint();
    blame_rails();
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
    FlowCount all;
    TallyByRole by_role;
    std::set<uint32_t> sound_partners;  // of its bad flows, those that have a good flow too

    bool is_mostly_bad() const {
      return all.is_bad_in(kBlameShare) && by_role[0].is_bad_in(0.5) && by_role[1].is_bad_in(0.5);
    }
  };

  uint32_t group_of(Kind kind, uint32_t endpoint) const {
    return kind == Kind::host ? host_of_[endpoint] : endpoint;
  }

  // Two good hosts among bad ones would have a good flow between them.
  void blame_rails() {
    constexpr double kRailBlameShare = 0.95;
    constexpr size_t kFewestHostsOfARail = 3;  // two have only a link
    std::map<uint32_t, std::pair<FlowCount, std::set<uint32_t>>> rails;
    for (const auto& [flow, bad, slowdown] : open_) {
      if (host_of_[flow.from] == host_of_[flow.to]) continue;
      auto& [tally, hosts] = rails[rail_of_[flow.from]];
      tally.add(bad);
      if (hosts.size() < kFewestHostsOfARail)
        hosts.insert({host_of_[flow.from], host_of_[flow.to]});
    }
    const auto is_bad = [&](const auto& rail) {
      return rail.second.first.is_bad_in(kRailBlameShare);
    };
    if (std::ranges::all_of(rails, is_bad)) return;
    for (const auto& rail : rails) {
      if (!is_bad(rail) || rail.second.second.size() < kFewestHostsOfARail) continue;
      Culprit culprit{.kind = Kind::rail};
      std::vector<double> slowdowns;
      std::erase_if(open_, [&](const JudgedFlow& one) {
        if (rail_of_[one.flow.from] != rail.first) return false;
        culprit.first = one.flow.from;
        count_flow(one, culprit, slowdowns);
        return true;
      });
      culprit.slowdown = stats::quantile_of(std::move(slowdowns), 0.5);
      culprits_.push_back(culprit);
    }
  }

  std::vector<Evidence> gather_evidence(Kind kind, Way way) const {
    std::vector<TallyByRole> records(host_of_.size());
    for (const auto& [flow, bad, slowdown] : open_) {
      if (group_of(kind, flow.from) == group_of(kind, flow.to)) continue;
      records[group_of(kind, flow.from)][0].add(bad);
      records[group_of(kind, flow.to)][1].add(bad);
    }
    std::vector<Evidence> by_group(host_of_.size());
    const auto count = [&](uint32_t endpoint, size_t role, uint32_t partner, bool bad) {
      const TallyByRole& others = records[group_of(kind, partner)];
      // A partner that spoils every flow in its role explains this one too.
      if (others[1 - role].flows > 1 && !others[1 - role].has_good_flow()) return;
      Evidence& evidence = by_group[group_of(kind, endpoint)];
      evidence.endpoint = endpoint;
      evidence.all.add(bad);
      evidence.by_role[role].add(bad);
      if (bad && std::ranges::any_of(others, &FlowCount::has_good_flow))
        evidence.sound_partners.insert(group_of(kind, partner));
    };
    for (const auto& [flow, bad, slowdown] : open_) {
      if (group_of(kind, flow.from) == group_of(kind, flow.to)) continue;
      if (way != Way::to) count(flow.from, 0, flow.to, bad);
      if (way != Way::from) count(flow.to, 1, flow.from, bad);
    }
    return by_group;
  }

  /// The endpoint whose host, or which itself, has the most evidence against it.
  std::optional<uint32_t> likeliest_suspect(Kind kind, Way way) const {
    // One bad flow in one role is as likely the link's fault.
    size_t most = way == Way::both ? 0 : 1;
    std::optional<uint32_t> suspect;
    for (const Evidence& evidence : gather_evidence(kind, way)) {
      if (evidence.is_mostly_bad() && evidence.sound_partners.size() > most) {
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
    culprit.slowdown = stats::quantile_of(std::move(slowdowns), 0.5);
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
    link.slowdown = stats::quantile_of(std::move(slowdowns), 0.5);
    return link;
  }

  /// Where nothing works, only the hub of a star stands out.
  std::vector<Culprit> common_endpoint() const {
    std::vector<Culprit> hubs;
    for (const uint32_t hub : {open_.front().flow.from, open_.front().flow.to}) {
      const auto touches = [hub](const JudgedFlow& v) {
        return v.flow.from == hub || v.flow.to == hub;
      };
      if (std::ranges::all_of(open_, touches)) {
        hubs.push_back({.first = hub, .stands_alone = true, .flows = open_.size()});
        for (const JudgedFlow& one : open_) hubs.back().bad_flows.push_back(one.flow);
      }
    }
    if (hubs.size() > 1) hubs.clear();
    return hubs;
  }

  std::vector<JudgedFlow> open_;
  const std::vector<uint32_t>& host_of_;
  const std::vector<uint32_t>& rail_of_;
  std::vector<Culprit> culprits_;
};

}  // namespace

std::vector<Culprit> find_culprits(std::vector<JudgedFlow> judged, const Layout& layout) {
  return CulpritSearch(std::move(judged), layout).conclude();
}

std::vector<Culprit> find_broken(const std::vector<Observation>& observations,
                                 const Layout& layout) {
  std::vector<JudgedFlow> failures;
  failures.reserve(observations.size());
  for (const Observation& seen : observations) failures.push_back({seen.flow, seen.failed});
  std::vector<Culprit> culprits = find_culprits(std::move(failures), layout);
  for (Culprit& culprit : culprits) culprit.broken = true;
  return culprits;
}

}  // namespace rdmascope::judge
