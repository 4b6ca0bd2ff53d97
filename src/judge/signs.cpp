#include "judge/signs.h"

#include <cmath>

namespace rdmascope::judge {

using State = Sign::State;

Sign Signs::of_run(uint32_t number) const {
  const Observation& run = evidence.runs[number];
  const Reading& reading = readings[number];
  if (symptom == Symptom::failure) return {run.failed ? State::bad : State::clear};
  if (run.failed || run.is_loaded != (symptom == Symptom::slowness_under_load)) return {};
  const State bad =
      (symptom == Symptom::loss ? reading.may_have_lost_by_it : reading.may_have_collided)
          ? State::unsure
          : State::bad;
  if (symptom == Symptom::loss)
    return {!reading.is_lossy ? State::none : *reading.is_lossy ? bad : State::clear, run.loss};
  const Ratio& ratio = symptom == Symptom::tail ? reading.tail : reading.cost;
  if (ratio.ratio == 0) return {};
  if (ratio.is_bad()) return {bad, ratio.ratio, false, reading.has_collided};
  return {ratio.is_clear() ? State::clear : State::good, ratio.ratio, ratio.is_capped};
}

// Nothing makes a flow faster than its path, but a path that loses packets may spare a flow.
Sign Signs::of_case(const Case& one) const {
  if (symptom == Symptom::failure) return of_run(one.runs.back());
  std::array<size_t, 5> counts{};
  double least = INFINITY;
  for (const uint32_t run : one.runs) {
    const Sign sign = of_run(run);
    ++counts.at(static_cast<size_t>(sign.state));
    if (sign.is_bad()) least = std::min(least, sign.value);
  }
  const auto [none, clear, good, unsure, bad] = counts;
  if (bad > 0 && clear + good <= (symptom == Symptom::loss ? bad : 0)) return {State::bad, least};
  if (clear + good > 0)
    return {clear > 0 ? State::clear : State::good, 0,
            symptom != Symptom::loss && readings[one.runs[0]].cost.is_capped};
  return unsure > 0 ? Sign{State::unsure, least, false,
                           symptom == Symptom::slowness && readings[one.runs.back()].has_collided}
                    : Sign();
}

void Signs::turn_to(Symptom next) {
  symptom = next;
  signs_.clear();
  is_open.assign(cases.all.size(), true);
  has_good_flow.fill(std::vector<bool>(evidence.layout.endpoints()));
  for (const Case& one : cases.all) {
    if (signs_.emplace_back(is_explained[signs_.size()] ? Sign() : of_case(one)).is_good())
      has_good_flow[0][one.flow.from] = has_good_flow[1][one.flow.to] = true;
  }
  std::array<double, 2> good_and_bad{};
  for (size_t one = 0; one < signs_.size(); ++one) {
    const auto [from, to] = cases.all[one].flow;
    if (has_good_flow[0][from] && has_good_flow[1][to])
      ++good_and_bad[signs_[one].is_bad() ? 1 : 0];
  }
  bad_share = good_and_bad[1] / std::max(good_and_bad[0] + good_and_bad[1], 1.0);
}

size_t Signs::tries_of(uint32_t one) const {
  return std::ranges::count_if(cases.all[one].runs,
                               [&](uint32_t run) { return evidence.runs[run].is_later(); });
}

size_t Signs::failures_of(uint32_t one) const {
  return std::ranges::count_if(cases.all[one].runs,
                               [&](uint32_t run) { return evidence.runs[run].failed; });
}

bool Signs::holds(const Suspect& suspect, uint32_t endpoint) const {
  const Layout& layout = evidence.layout;
  if (suspect.kind == Suspect::Kind::leaf) return layout.map.leaf_of(endpoint) == suspect.number;
  if (suspect.kind == Suspect::Kind::host)
    return layout.host_of[endpoint] == layout.host_of[suspect.number];
  return suspect.kind == Suspect::Kind::rail || endpoint == suspect.number;
}

}  // namespace rdmascope::judge
