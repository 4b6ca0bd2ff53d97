#include "judge/screen.h"

#include <cmath>
#include <random>

#include "judge/speed.h"
#include "stats/inference.h"

namespace rdmascope::judge {
namespace {

constexpr size_t kFewestScreenControls = 4;

/// An endpoint's runs as a client, or as a server.
struct RoleRecord {
  uint32_t good = 0;
  uint32_t bad = 0;

  bool is_suspect() const { return good == 0 && bad > 0; }
};
using RoleRecords = std::vector<std::array<RoleRecord, 2>>;

/// Those that failed are bad, without a slowdown. One without a figure says nothing.
std::vector<JudgedFlow> judge_runs(std::span<const Observation> runs, const Layout& layout,
                                   double slow_factor) {
  std::map<uint32_t, double> good = good_costs(runs, layout, slow_factor);
  std::vector<JudgedFlow> judged;
  for (const Observation& run : runs) {
    if (!run.failed && run.cost <= 0) continue;
    const double slowdown = run.failed ? 0 : run.cost / good[layout.standard_of(run.flow)];
    judged.push_back({run.flow, run.failed || slowdown >= slow_factor, slowdown});
  }
  return judged;
}

RoleRecords records_of(std::span<const JudgedFlow> judged, size_t endpoints) {
  RoleRecords records(endpoints);
  for (const auto& [flow, bad, slowdown] : judged) {
    for (RoleRecord* record : {&records[flow.from].front(), &records[flow.to].back()})
      ++(bad ? record->bad : record->good);
  }
  return records;
}

/// Pairs the endpoints of one rail for one round.
class SuspectPairing {
 public:
  SuspectPairing(std::vector<uint32_t> rail, const RoleRecords& records, const Layout& layout,
                 uint32_t round)
      : free_(std::move(rail)), records_(records), layout_(layout) {
    // Other partners in each round, and the same ones in each mesh.
    std::ranges::shuffle(free_, std::mt19937(round));  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  }

  /// Gives how many suspects it had.
  size_t pair_suspects(std::vector<Flow>& flows) {
    std::vector<std::pair<uint32_t, size_t>> suspects;
    for (const uint32_t endpoint : free_) {
      const auto& [client, server] = records_[endpoint];
      if (server.is_suspect() && (!client.is_suspect() || server.bad < client.bad)) {
        suspects.emplace_back(endpoint, 1);
      } else if (client.is_suspect()) {
        suspects.emplace_back(endpoint, 0);
      }
    }
    // Where partners are scarce, those that have had the fewest go first.
    std::ranges::stable_sort(suspects, {}, [&](const auto& suspect) {
      return records_[suspect.first][0].bad + records_[suspect.first][1].bad;
    });
    const bool has_good_flow = std::ranges::any_of(
        free_, [&](uint32_t endpoint) { return records_[endpoint][0].good > 0; });
    for (const auto& [endpoint, role] : suspects) pair(endpoint, role, has_good_flow, flows);
    return suspects.size();
  }

  /// Gives how many it added.
  size_t pair_controls(size_t wanted, std::vector<Flow>& flows) {
    size_t added = 0;
    for (size_t place = 0; place < free_.size() && added < wanted; ++place) {
      if (records_[free_[place]][0].good > 0) added += pair(free_[place], 0, true, flows) ? 1 : 0;
    }
    return added;
  }

 private:
  bool pair(uint32_t endpoint, size_t role, bool wants_good_partner, std::vector<Flow>& flows) {
    if (busy_.contains(endpoint)) return false;
    while (first_free_ < free_.size() && busy_.contains(free_[first_free_])) ++first_free_;
    std::optional<uint32_t> partner;
    for (const uint32_t other : std::span(free_).subspan(first_free_)) {
      if (other == endpoint || busy_.contains(other) ||
          (wants_good_partner && records_[other][1 - role].good == 0))
        continue;
      const bool is_remote = !layout_.is_inside_a_host({endpoint, other});
      if (is_remote || !partner) partner = other;
      if (is_remote) break;
    }
    if (!partner) return false;
    busy_.insert({endpoint, *partner});
    flows.push_back(role == 0 ? Flow{endpoint, *partner} : Flow{*partner, endpoint});
    return true;
  }

  std::vector<uint32_t> free_;
  const RoleRecords& records_;
  const Layout& layout_;
  std::set<uint32_t> busy_;
  size_t first_free_ = 0;
};

/// Keeps those whose bad flows rank so far behind the unexplained ones that chance is no reason.
void let_off_within_noise(std::vector<Culprit>& accused, std::span<const JudgedFlow> judged,
                          const std::set<Flow>& explained, size_t rivals) {
  std::map<Flow, double> mildest_of;
  std::vector<double> noise;
  for (const auto& [flow, bad, slowdown] : judged) {
    if (bad && explained.contains(flow)) {
      double& mildest = mildest_of.emplace(flow, slowdown).first->second;
      mildest = std::min(mildest, slowdown);
    } else {
      noise.push_back(slowdown);
    }
  }
  const double log_rivals = std::log(static_cast<double>(rivals));
  std::erase_if(accused, [&](const Culprit& culprit) {
    double mildest = std::numeric_limits<double>::max();
    for (const Flow flow : culprit.bad_flows) mildest = std::min(mildest, mildest_of[flow]);
    const size_t bad = culprit.bad_flows.size();
    return log_rivals + stats::log_of_choices(culprit.flows, bad) +
               stats::log_chance_of_all_reaching(bad, mildest, noise) >=
           std::log(kChanceOfFalseBlame);
  });
}

std::set<Flow> flows_explained_by(const std::vector<Culprit>& culprits) {
  std::set<Flow> explained;
  for (const Culprit& culprit : culprits)
    explained.insert(culprit.bad_flows.begin(), culprit.bad_flows.end());
  return explained;
}

/// Of the flows that are `factor` times worse than a good one. `rivals` counts the chances that
/// noise has had.
std::vector<Culprit> culprits_beyond_noise(std::vector<JudgedFlow> judged, const Layout& layout,
                                           double factor, size_t rivals) {
  for (JudgedFlow& run : judged) run.bad = run.slowdown >= factor;
  std::vector<Culprit> accused = find_culprits(judged, layout);
  std::erase_if(accused,
                [](const Culprit& culprit) { return culprit.kind == Culprit::Kind::link; });
  // The flows of one that is let off are noise too, which may then let another off.
  for (size_t before = SIZE_MAX; accused.size() != before;) {
    before = accused.size();
    let_off_within_noise(accused, judged, flows_explained_by(accused), rivals);
  }
  return accused;
}

}  // namespace

// Neighbours in a ring come from opposite halves of the rail, and so from different hosts.
Screen::Screen(std::vector<std::vector<uint32_t>> rails, Layout layout, double slow_factor)
    : layout_(std::move(layout)), slow_factor_(slow_factor) {
  for (std::vector<uint32_t>& rail : rails) {
    std::ranges::stable_sort(rail, {},
                             [&](uint32_t endpoint) { return layout_.host_of[endpoint]; });
    std::vector<uint32_t>& ring = rings_.emplace_back();
    for (size_t place = 0; place < rail.size(); ++place)
      ring.push_back(rail[place / 2 + place % 2 * ((rail.size() + 1) / 2)]);
  }
}

std::vector<Flow> Screen::round_of_the_rings() const {
  std::vector<Flow> flows;
  for (const std::vector<uint32_t>& ring : rings_) {
    for (size_t place = 0; place < ring.size(); ++place) {
      const bool closes_an_odd_ring = place + 1 == ring.size() && place % 2 == 0;
      if (round_ == (closes_an_odd_ring ? 2 : place % 2))
        flows.push_back({ring[place], ring[(place + 1) % ring.size()]});
      // Every other place of a ring could be slow, and then no flow would show it. Chords make
      // triangles, of which two corners are alike.
      const size_t ends = ring.size() % 2;
      if (round_ == 2 && place >= ends && (place - ends) % 4 < 2 && place + 2 + ends < ring.size())
        flows.push_back({ring[place], ring[place + 2]});
    }
  }
  return flows;
}

// A few flows that are far better than the standard may be the only good ones. Their ends can show
// enough sound endpoints to set it: the other way round, and then with others.
std::vector<Flow> Screen::round_of_the_fastest(std::vector<JudgedFlow> judged) const {
  std::set<Flow> tried;
  for (JudgedFlow& run : judged) {
    run.bad |= run.slowdown * slow_factor_ > 1;
    tried.insert(run.flow);
  }
  if (std::ranges::all_of(judged, &JudgedFlow::bad)) return {};
  std::set<uint32_t> busy;
  std::vector<Flow> flows;
  for (const JudgedFlow& run : judged) {
    const Flow back{run.flow.to, run.flow.from};
    if (run.bad || tried.contains(back) || busy.contains(back.from) || busy.contains(back.to))
      continue;
    busy.insert({back.from, back.to});
    flows.push_back(back);
  }
  return flows.empty() ? round_of_suspects(judged) : flows;
}

std::vector<Flow> Screen::round_of_suspects(std::span<const JudgedFlow> judged) const {
  const RoleRecords records = records_of(judged, layout_.endpoints());
  std::vector<Flow> flows;
  std::vector<SuspectPairing> pairings;
  pairings.reserve(rings_.size());
  size_t suspects = 0;
  for (const std::vector<uint32_t>& ring : rings_)
    suspects += pairings.emplace_back(ring, records, layout_, round_).pair_suspects(flows);
  if (flows.empty()) return flows;
  size_t wanted = std::max(suspects, kFewestScreenControls);
  for (SuspectPairing& pairing : pairings) wanted -= pairing.pair_controls(wanted, flows);
  return flows;
}

std::vector<Flow> Screen::next_round(std::span<const Observation> runs) {
  if (round_ == kMostScreenRounds ||
      (round_ >= kScreenRounds && judge_screen(runs, layout_, slow_factor_).undecided == 0))
    return {};
  std::vector<Flow> flows = round_of_the_rings();
  if (flows.empty()) {
    const std::vector<JudgedFlow> judged = judge_runs(runs, layout_, slow_factor_);
    flows = round_of_suspects(judged);
    if (flows.empty()) flows = round_of_the_fastest(judged);
  }
  ++round_;
  return flows;
}

Judgement judge_screen(std::span<const Observation> runs, const Layout& layout,
                       double slow_factor) {
  std::vector<JudgedFlow> judged = judge_runs(runs, layout, slow_factor);
  std::erase_if(judged, [](const JudgedFlow& run) { return run.slowdown == 0; });
  const RoleRecords records = records_of(judged, layout.endpoints());
  // Any endpoint could have been the one, in either role or in both.
  const size_t rivals = 3 * layout.endpoints();
  Judgement judgement{culprits_beyond_noise(judged, layout, slow_factor, rivals)};
  // Where the noise itself passes for slow, a port far beyond it shows only at a higher bound.
  constexpr std::array kHigherBounds{2, 4, 8};
  for (const int higher : kHigherBounds) {
    if (!judgement.culprits.empty()) break;
    judgement.culprits =
        culprits_beyond_noise(judged, layout, higher * slow_factor, rivals * kHigherBounds.size());
  }
  const std::set<Flow> explained = flows_explained_by(judgement.culprits);
  for (const auto& [flow, bad, slowdown] : judged) {
    const bool has_suspect = records[flow.from][0].is_suspect() || records[flow.to][1].is_suspect();
    if (!bad || explained.contains(flow)) continue;
    if (has_suspect) {
      ++judgement.undecided;
    } else {
      judgement.cleared.push_back(flow);
    }
  }
  std::ranges::stable_sort(judgement.culprits, std::greater(), &Culprit::slowdown);
  return judgement;
}

}  // namespace rdmascope::judge
