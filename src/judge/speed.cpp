#include "judge/speed.h"

#include <cmath>

#include "stats/inference.h"

namespace rdmascope::judge {
namespace {

constexpr double kNoCost = std::numeric_limits<double>::infinity();

/// Slow hosts spoil most flows: two of four spoil five sixths. But a sound endpoint's best flow is
/// good however many others are slow, so those choose the endpoints whose flows set the standard.
/// The quartile keeps a few fast endpoints from making all others slow.
double cost_of_a_good_flow(const std::vector<Observation>& flows, size_t endpoints,
                           double slow_factor) {
  std::vector<double> best_as_client(endpoints, kNoCost);
  std::vector<double> best_as_server(endpoints, kNoCost);
  for (const auto& [flow, failed, cost, figure] : flows) {
    best_as_client[flow.from] = std::min(best_as_client[flow.from], cost);
    best_as_server[flow.to] = std::min(best_as_server[flow.to], cost);
  }
  const auto quartile = [](std::vector<double> costs) {
    std::erase(costs, kNoCost);
    return stats::quantile_of(std::move(costs), 0.25);
  };
  const double bound = slow_factor * std::max(quartile(best_as_client), quartile(best_as_server));
  std::vector<double> among_the_sound;
  for (const auto& [flow, failed, cost, figure] : flows) {
    if (best_as_client[flow.from] < bound && best_as_server[flow.to] < bound)
      among_the_sound.push_back(cost);
  }
  return quartile(std::move(among_the_sound));
}

}  // namespace

std::map<uint32_t, double> good_costs(std::span<const Observation> runs, const Layout& layout,
                                      double slow_factor) {
  std::map<uint32_t, std::vector<Observation>> by_standard;
  for (const Observation& seen : runs) {
    if (!seen.failed && seen.cost > 0) by_standard[layout.standard_of(seen.flow)].push_back(seen);
  }
  std::map<uint32_t, double> costs;
  for (const auto& [standard, flows] : by_standard)
    costs[standard] = cost_of_a_good_flow(flows, layout.endpoints(), slow_factor);
  return costs;
}

SpeedJudge::SpeedJudge(const std::vector<Observation>& first_runs, Layout layout,
                       double slow_factor)
    : layout_(std::move(layout)), slow_factor_(slow_factor) {
  for (const auto& [standard, cost] : good_costs(first_runs, layout_, slow_factor))
    standards_[standard].good_cost = cost;
  for (const Observation& seen : first_runs) {
    if (seen.failed || seen.cost <= 0) continue;
    records_.push_back({seen.flow, seen.cost / standards_[standard_of(seen.flow)].good_cost});
    first_suspects_ += is_slow(records_.back()) ? 1 : 0;
  }
  std::ranges::sort(records_, {}, &Record::flow);
}

size_t SpeedJudge::index_of(Flow flow) const {
  const auto found = std::ranges::lower_bound(records_, flow, {}, &Record::flow);
  const bool is_known = found != records_.end() && found->flow == flow;
  return is_known ? static_cast<size_t>(found - records_.begin()) : records_.size();
}

bool SpeedJudge::can_run(Flow flow) const {
  const size_t index = index_of(flow);
  return index < records_.size() && records_[index].can_run;
}

bool SpeedJudge::is_control(Flow flow) const {
  return can_run(flow) && !is_slow(records_[index_of(flow)]);
}

void SpeedJudge::add_rerun(Flow flow, std::optional<double> cost) {
  if (!can_run(flow)) return;
  Record& record = records_[index_of(flow)];
  if (!cost) {
    record.can_run = false;
    return;
  }
  Standard& standard = standards_[standard_of(flow)];
  const double slowdown = *cost / standard.good_cost;
  if (is_slow(record)) {
    record.slowdown = std::min(record.slowdown, slowdown);
    ++record.reruns;
  } else {
    // A few runs miss the worst noise, so the step from the flow's own level counts twice.
    standard.noise.push_back(slowdown * std::max(1.0, slowdown / std::max(1.0, record.slowdown)));
  }
}

// It goes by ranks, since the noise of a busy host is nothing like a normal distribution.
bool SpeedJudge::is_beyond_noise(const Culprit& culprit) const {
  const bool is_link = culprit.kind == Culprit::Kind::link;
  // Each that could have been the one is a chance for noise.
  const size_t rivals = is_link ? first_suspects_ : std::min(first_suspects_, layout_.endpoints());
  double log_chance = std::log(static_cast<double>(rivals));
  if (!is_link) log_chance += stats::log_of_choices(culprit.flows, culprit.bad_flows.size());
  for (const auto& [number, standard] : standards_) {
    size_t runs = 0;
    double mildest = kNoCost;
    for (const Flow flow : culprit.bad_flows) {
      if (standard_of(flow) != number) continue;
      const Record& record = records_[index_of(flow)];
      runs += record.reruns;
      mildest = std::min(mildest, record.slowdown);
    }
    log_chance += stats::log_chance_of_all_reaching(runs, mildest, standard.noise);
  }
  return log_chance < std::log(kChanceOfFalseBlame);
}

Judgement SpeedJudge::judgement() const {
  std::vector<JudgedFlow> judged;
  judged.reserve(records_.size());
  for (const Record& record : records_)
    judged.push_back({record.flow, is_slow(record), record.slowdown});
  Judgement judgement;
  for (const Record& record : records_) {
    if (record.reruns > 0 && !is_slow(record)) judgement.cleared.push_back(record.flow);
  }
  for (Culprit& culprit : find_culprits(std::move(judged), layout_)) {
    if (is_beyond_noise(culprit)) {
      judgement.culprits.push_back(std::move(culprit));
      continue;
    }
    judgement.undecided += culprit.bad_flows.size();
    for (const Flow flow : culprit.bad_flows) {
      const Record& record = records_[index_of(flow)];
      if (record.can_run && record.reruns < kMostReruns) judgement.suspects.insert(flow);
    }
  }
  std::ranges::stable_sort(judgement.culprits, {}, [](const Culprit& culprit) {
    return std::pair(culprit.kind == Culprit::Kind::link, -culprit.slowdown);
  });
  return judgement;
}

}  // namespace rdmascope::judge
