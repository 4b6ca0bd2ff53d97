#include "judge/standards.h"

#include <cmath>
#include <unordered_map>

#include "stats/inference.h"

namespace rdmascope::judge {
namespace {

using stats::quantile_of;

/// Of bulk flows: half way to the 10% that are to be noticed, and a little more.
constexpr double kFinestFactor = 1.07;
constexpr double kTailFactor = 5;
/// Uplinks that are this much slower than a port are no design.
constexpr double kMostOversubscribed = 3;
/// Flows that share a link do not get quite equal parts of it.
constexpr double kUnfairness = 1.25;

using Sample = std::vector<std::pair<Flow, double>>;

/// Slow hosts spoil most flows: two of four spoil five sixths. But a sound endpoint's best flow is
/// good however many others are slow. The quartile keeps a few fast endpoints from making all
/// others slow. Short paths take less time, so for a time that only chooses the flows to go by.
double guess_good_value(const Sample& sample, double factor, bool is_rate) {
  std::array<std::unordered_map<uint32_t, double>, 2> best;
  for (const auto& [flow, value] : sample) {
    for (double* own : {&best[0].try_emplace(flow.from, value).first->second,
                        &best[1].try_emplace(flow.to, value).first->second})
      *own = std::min(*own, value);
  }
  double good = 0;
  for (const auto& of_role : best) {
    std::vector<double> values;
    values.reserve(of_role.size());
    for (const auto& [endpoint, value] : of_role) values.push_back(value);
    good = std::max(good, quantile_of(std::move(values), 0.25));
  }
  if (is_rate) return good;
  std::vector<double> among_the_sound;
  for (const auto& [flow, value] : sample) {
    if (std::max(best[0][flow.from], best[1][flow.to]) < factor * good)
      among_the_sound.push_back(value);
  }
  return among_the_sound.empty() ? good : quantile_of(std::move(among_the_sound), 0.25);
}

struct Standard {
  /// Faults and collisions only make flows worse, so the better half of the good ones shows the
  /// noise. It widens the range of the good ones until that settles.
  Standard(const Sample& sample, double least_factor, bool adapts, bool is_rate)
      : good(guess_good_value(sample, least_factor, is_rate)), factor(least_factor) {
    std::vector<double> values;
    for (const auto& [flow, value] : sample) values.push_back(value);
    std::ranges::sort(values);
    for (int step = 0; step < 12 && adapts; ++step) {
      const auto count =
          static_cast<size_t>(std::ranges::upper_bound(values, good * factor) - values.begin());
      good = values[(count - 1) / 2];
      spread = std::log(good / values[(count - 1) * 4 / 25]);
      factor = std::max(least_factor, std::exp(3 * spread));
    }
  }

  double good;
  double factor;
  double spread = 0;
  bool is_capped = false;
};

/// The speed class, the load and the purpose; and the distance, or -1 inside a host and for an
/// experiment.
using FlowKind = std::pair<std::tuple<uint32_t, bool, Purpose>, int>;

FlowKind kind_of(const Trial& trial, const Layout& layout) {
  const int distance =
      layout.is_inside_a_host(trial.flow) ? -1 : static_cast<int>(layout.map.distance(trial.flow));
  return {{layout.speed_class_of[trial.flow.from], trial.is_loaded,
           trial.is_plain() ? Purpose::first : trial.purpose},
          trial.is_plain() ? distance : -1};
}

void hold_against_standards(const Evidence& evidence, double Observation::*value,
                            Ratio Reading::*into, std::vector<Reading>& readings) {
  const Rules& rules = evidence.rules;
  // Later rounds have fewer flows, and so set a standard only where no first run does.
  std::map<FlowKind, std::array<Sample, 2>> samples;
  for (const Observation& run : evidence.runs) {
    if (run.failed || run.*value <= 0) continue;
    samples[kind_of(run, evidence.layout)][run.purpose <= Purpose::control ? 0 : 1].emplace_back(
        run.flow, run.*value);
  }
  std::map<FlowKind, Standard> standards;
  for (const auto& [kind, both] : samples) {
    const bool is_fine = rules.are_bulk && !std::get<bool>(kind.first) &&
                         (kind.second >= 0 || std::get<Purpose>(kind.first) != Purpose::first);
    double factor = rules.slow_factor.value_or(is_fine ? kFinestFactor : rules.coarse_factor);
    if (into == &Reading::tail) factor = std::max(kTailFactor, 2 * factor);
    standards.try_emplace(kind, both[both[0].empty() ? 1 : 0], factor, !rules.slow_factor,
                          rules.share_links);
  }
  for (auto& [kind, own] : standards) {
    for (const auto& [other_kind, other] : standards) {
      if (other_kind.first != kind.first || std::min(kind.second, other_kind.second) < 0) continue;
      if (other_kind.second > kind.second && own.good > other.good * other.factor) own = other;
      if (other_kind.second >= kind.second || !rules.share_links ||
          own.good < other.good * std::sqrt(other.factor))
        continue;
      // Most flows between leaves may have collided, and the few others show what the links carry.

      size_t as_fast = 0;
      for (const Sample& sample : samples[kind]) {
        as_fast +=
            std::ranges::count_if(sample, [good = other.good * std::sqrt(other.factor)](
                                              const auto& one) { return one.second < good; });
      }
      own.is_capped = true;
      if (as_fast > 1 || own.good > kMostOversubscribed * other.good) own = other;
    }
  }
  for (size_t index = 0; const Observation& run : evidence.runs) {
    Ratio& ratio = readings[index++].*into;
    if (run.failed || run.*value <= 0) continue;
    const Standard& standard = standards.at(kind_of(run, evidence.layout));
    ratio = {run.*value / standard.good, standard.factor, standard.spread, standard.is_capped};
  }
}

// A sender without acknowledgements may overrun any receiver, and without flow control a collision
// costs packets. So some loss may be usual.
void find_losses(const Evidence& evidence, std::vector<Reading>& readings) {
  std::array<std::vector<double>, 2> alone_and_collided;
  std::set<std::pair<Flow, uint32_t>> lossy_in_a_collision;
  size_t clean_apart = 0;
  for (size_t index = 0; const Observation& run : evidence.runs) {
    const Reading& own = readings[index++];
    if (own.may_have_collided && run.loss > 0) lossy_in_a_collision.emplace(run.flow, run.label);
    if (run.is_later() && !run.failed && run.loss == 0)
      clean_apart += lossy_in_a_collision.count({run.flow, run.label});
    if (!run.failed && run.is_plain() && !run.is_loaded)
      alone_and_collided[own.may_have_collided && own.cost.is_bad() ? 1 : 0].push_back(run.loss);
  }
  const double usual = quantile_of(alone_and_collided[0], 0.25);
  const bool is_lossless =
      alone_and_collided[1].size() >= 20 && quantile_of(alone_and_collided[1], 0.8) == 0;
  const double of_a_collision =
      std::max(usual, clean_apart < 2 ? 0 : quantile_of(alone_and_collided[1], 0.5));
  for (size_t index = 0; const Observation& run : evidence.runs) {
    Reading& own = readings[index++];
    own.may_have_lost_by_it &= !is_lossless;
    if (run.loss <= 4 * usual) own.is_lossy = false;
    if (run.loss > 4 * (own.may_have_lost_by_it ? of_a_collision : usual)) own.is_lossy = true;
  }
}

// A collision slows all who are in it, so a flow that was the only slow one has met none.
void find_collisions(const Evidence& evidence, std::span<const Observation> round,
                     std::span<Reading> readings) {
  struct Slowest {
    std::array<double, 2> of_all{};  // and the next
    double untraced = 0;
  };
  std::vector<std::vector<fabric::Link>> links;
  std::unordered_map<uint64_t, size_t> crowds;
  std::map<std::pair<uint32_t, int>, Slowest> zones;
  const auto is_traced_in = [&](size_t index, uint32_t zone) {
    return !links[index].empty() && std::ranges::all_of(links[index], [&](const auto& link) {
      return link.is_known || link.zone != zone;
    });
  };

  for (size_t index = 0; index < round.size(); ++index) {
    const double slowdown = readings[index].cost.ratio;
    links.push_back(slowdown > 0 ? evidence.links_of(round[index]) : std::vector<fabric::Link>());
    for (const fabric::Link& link : links.back()) crowds[link.id] += link.is_seen ? 1 : 0;
    for (const auto& zone : evidence.zones_of(round[index].flow)) {
      auto& [of_all, untraced] = zones[zone];
      of_all = {std::max(of_all[0], slowdown), std::clamp(slowdown, of_all[1], of_all[0])};
      if (!is_traced_in(index, zone.first)) untraced = std::max(untraced, slowdown);
    }
  }
  for (size_t index = 0; index < round.size(); ++index) {
    Reading& own = readings[index];
    size_t crowd = 1;
    for (const fabric::Link& link : links[index]) crowd = std::max(crowd, crowds[link.id]);
    double rival = 0;
    for (const auto& zone : evidence.zones_of(round[index].flow)) {
      const auto& [of_all, untraced] = zones[zone];
      const double other = of_all[of_all[0] == own.cost.ratio ? 1 : 0];
      rival = std::max(rival, is_traced_in(index, zone.first) ? untraced : other);
    }
    own.has_collided = crowd > 1 && own.cost.ratio < kUnfairness * static_cast<double>(crowd);
    const bool is_hidden =
        is_hidden_between_pods(links[index]) &&
        evidence.layout.map.distance(round[index].flow) == fabric::Distance::between_pods &&
        own.cost.is_bad() && own.cost.ratio < kWorseThanAHiddenCollision;
    own.may_have_lost_by_it =
        crowd > 1 || (own.cost.is_bad() ? rival * rival >= own.cost.ratio : rival >= kUnfairness);
    own.may_have_collided = own.may_have_lost_by_it || is_hidden;
  }
}

}  // namespace

std::vector<Reading> read_runs(const Evidence& evidence) {
  const std::span<const Observation> runs = evidence.runs;
  std::vector<Reading> readings(runs.size());
  hold_against_standards(evidence, &Observation::cost, &Reading::cost, readings);
  hold_against_standards(evidence, &Observation::tail, &Reading::tail, readings);
  for (size_t first = 0, end = 0; first < runs.size() && evidence.rules.share_links; first = end) {
    while (end < runs.size() && runs[end].round == runs[first].round) ++end;
    if (!runs[first].is_loaded)
      find_collisions(evidence, runs.subspan(first, end - first),
                      std::span(readings).subspan(first, end - first));
  }
  find_losses(evidence, readings);
  return readings;
}

}  // namespace rdmascope::judge
