#include <cmath>

#include "judge/signs.h"
#include "stats/inference.h"

namespace rdmascope::judge {
namespace {

using Kind = Suspect::Kind;
using State = Sign::State;

/// No flow is run again more often than this for its own sake, nor a port with new partners.
constexpr size_t kMostReruns = 8;
/// A path whose length is not known may be longer than those that set the standard.
constexpr double kFactorForAnyPath = 1.5;

/// Finds the culprits of one symptom after another, and sets the cases that each explains aside.
class Search {
 public:
  Search(const Evidence& evidence, std::span<const Reading> readings, Judgement& judgement)
      : signs_(evidence, readings), judgement_(judgement) {}

  void conclude() {
    for (const Symptom symptom : {Symptom::failure, Symptom::loss, Symptom::slowness_under_load,
                                  Symptom::slowness, Symptom::tail})
      look_for(symptom);
    follow_loaded_flows();
    follow_ports();
    state_what_is_noticeable();
  }

 private:
  void look_for(Symptom symptom) {
    signs_.turn_to(symptom);
    for (uint32_t one = 0; one < cases_.all.size() && symptom != Symptom::tail; ++one)
      note_standing(one, signs_.of_case(cases_.all[one]));
    if (!signs_.any(&Sign::is_bad)) return;
    if (!signs_.any(&Sign::is_good)) return name_a_hub();
    std::vector<Charge> charges = bring_charges(signs_, true);
    settle(charges);
    // Under load, flows that collide do so every time.
    if (symptom == Symptom::slowness_under_load) return;
    set_aside_what_cannot_be_told();
    charges = bring_charges(signs_, false);
    settle(charges);
    follow_unsure_flows();
  }

  void note_standing(uint32_t one, Sign sign) {
    const Case& each = cases_.all[one];
    const bool is_of_speed =
        signs_.symptom == (each.is_loaded ? Symptom::slowness_under_load : Symptom::slowness);

    standing_[one] = std::max(standing_[one], sign.state);
    if (is_of_speed && sign.is_good() && signs_.of_run(each.runs[0]).is_bad())
      judgement_.cleared.push_back(each.flow);
  }

  void name_a_hub() {
    if (signs_.symptom != Symptom::failure || cases_.all.size() < 2) return;
    const Flow first = cases_.all[0].flow;
    const auto is_hub = [&](uint32_t hub) {
      return std::ranges::all_of(cases_.all, [hub](const Case& one) {
        return one.flow.from == hub || one.flow.to == hub;
      });
    };
    if (is_hub(first.from) == is_hub(first.to)) return;
    judgement_.culprits.push_back({.symptom = signs_.symptom,
                                   .first = is_hub(first.from) ? first.from : first.to,
                                   .stands_alone = true,
                                   .bad_flows = evidence_.runs,
                                   .flows = evidence_.runs.size()});
  }

  /// Where so many would have to collide, they have not.
  void add_flows_as_slow(Charge& charge) const {
    const double least = std::max(6.0, 0.9 * signs_[charge.bad[0]].value);
    for (const uint32_t one : cases_.cases_of[charge.suspect]) {
      if (!signs_.is_open[one] || signs_[one].state != State::unsure || signs_[one].value < least)
        continue;
      charge.bad.push_back(one);
      ++charge.cases;
    }
  }

  void convict(Charge& charge) {
    const Suspect& suspect = signs_.suspect_of(charge);
    if (!charge.is_whole && signs_.symptom == Symptom::slowness) add_flows_as_slow(charge);
    std::ranges::stable_sort(charge.bad, std::greater(), [&](uint32_t one) {
      return std::tuple(!signs_.last_run(one).is_cut, signs_[one].state, !cases_.all[one].is_loaded,
                        signs_.symptom == Symptom::loss ? signs_[one].value : 0,
                        signs_.tries_of(one));
    });
    std::vector<Observation> runs;
    std::vector<double> slowdowns;
    for (const uint32_t one : charge.bad) {
      runs.push_back(signs_.last_run(one));
      if (signs_[one].state == signs_[charge.bad[0]].state) slowdowns.push_back(signs_[one].value);
    }
    Culprit culprit = culprit_of(evidence_, suspect, std::move(runs),
                                 links_like(signs_, surest_of(signs_, charge)));
    culprit.symptom = signs_.symptom;
    if (culprit.flows == 0) culprit.flows = charge.cases;
    culprit.slowdown = stats::quantile_of(std::move(slowdowns), 0.5);
    if (signs_.symptom > Symptom::loss) {
      const Observation& example = culprit.bad_flows[0];
      culprit.bound = (signs_.symptom == Symptom::tail ? example.tail : example.cost) /
                      signs_.of_run(cases_.all[charge.bad[0]].runs.back()).value *
                      std::sqrt(signs_[charge.bad[0]].value);
    }
    for (const uint32_t one : charge.is_whole ? cases_.cases_of[charge.suspect] : charge.bad)
      signs_.is_explained[one] = true;
    for (const fabric::Link& link : culprit.links) {
      blamed_zones_.insert(link.zone);
      const auto is_other = [&](const fabric::Link& other) { return !link.may_be(other); };
      if (link.is_known && std::ranges::any_of(culprit.links, is_other) &&
          map_.leaves_on_rail_of(culprit.bad_flows[0].flow.from) > 2)
        leads_.open_links.insert(link.id);
    }
    if (suspect.kind == Kind::inside && culprit.kind == result::Part::uplink)
      blamed_zones_.insert(suspect.number);
    if (suspect.kind == Kind::spine || suspect.kind == Kind::silent_spine)
      rails_of_blamed_spines_.insert(layout_.rail_of[culprit.bad_flows[0].flow.from]);
    if (suspect.holds_ports()) blamed_ends_.push_back(charge.suspect);
    add_culprit(std::move(culprit), judgement_.culprits);
  }

  void run_again(uint32_t one, double urgency) {
    const Observation& last = signs_.last_run(one);
    const size_t tries = signs_.tries_of(one);
    // A flow that fails costs its round a timeout.
    if (tries < kMostReruns && signs_.failures_of(one) < 2 && !last.is_cut &&
        (last.failed || last.cost > 0))
      leads_.reruns.push_back({{last.flow, last.label, Purpose::again},
                               tries,
                               urgency,
                               signs_[one].state == State::bad});
  }

  bool looks_wrong(double slowdown) const {
    return slowdown >= evidence_.rules.slow_factor.value_or(evidence_.rules.coarse_factor);
  }

  /// The last rounds may leave a flow or two that a host has held up.
  bool may_have_been_held_up(uint32_t one) const {
    const std::vector<uint32_t>& runs = cases_.all[one].runs;
    const bool has_just_been_apart = runs.size() == 2 && readings_[runs[0]].may_have_collided &&
                                     signs_.last_run(one).round == evidence_.runs.back().round;
    return has_later_runs_ && signs_[one].value < 3 && (runs.size() == 1 || has_just_been_apart);
  }

  void leave_open(const Charge& charge) {
    for (const uint32_t one : charge.bad) {
      const double value = signs_[one].value;
      const bool is_sure = signs_[one].state == State::bad;
      if (signs_.symptom == Symptom::slowness_under_load) {
        leads_.loaded_rounds.insert(evidence_.runs[cases_.all[one].runs[0]].round);
        continue;
      }

      run_again(one, (signs_.symptom == Symptom::loss ? 2.5 : value) /
                         std::sqrt(1.0 + static_cast<double>(signs_.tries_of(one))));
      const bool is_new = signs_.symptom == Symptom::slowness && may_have_been_held_up(one);
      if (is_sure && !is_new && !signs_.suspect_of(charge).is_an_end() &&
          signs_.tries_of(one) < kMostReruns) {
        for (const auto& [zone, sign] : evidence_.zones_of(cases_.all[one].flow))
          leads_.open_zones.insert(zone);
      }
      if (signs_.symptom == Symptom::loss)
        judgement_.undecided += is_sure && signs_.tries_of(one) > 2 ? 1 : 0;
      if (signs_.symptom != Symptom::slowness) continue;
      const bool is_followed = signs_.suspect_of(charge).is_an_end() && signs_.tries_of(one) > 0;
      if (looks_wrong(value) && !is_new && !signs_[one].has_collided && (is_sure || is_followed))
        ++judgement_.undecided;
      double& noticeable = signs_.suspect_of(charge).is_an_end() ? judgement_.noticeable
                                                                 : judgement_.noticeable_on_paths;
      noticeable = std::max(noticeable, value);
    }
  }

  void settle(std::vector<Charge>& charges) {
    if (charges.empty()) return;
    if (signs_.symptom != Symptom::failure) weigh(signs_, charges);
    for (Charge& charge : charges) {
      const auto disturbed = std::ranges::count_if(
          charge.bad, [&](uint32_t one) { return signs_.last_run(one).is_disturbed; });
      const bool is_left_over =
          !signs_.suspect_of(charge).holds_ports() &&
          std::ranges::all_of(surest_of(signs_, charge).bad,
                              [&](uint32_t one) { return may_cross_a_culprit(cases_.all[one]); });
      if (is_left_over) {
        for (const uint32_t one : charge.bad) signs_.is_explained[one] = true;
      } else if (signs_.symptom == Symptom::failure) {
        // A flow may have failed only because it collided on a slow link.
        const auto has_failed_again = [&](uint32_t one) { return signs_.failures_of(one) > 1; };
        const bool is_certain = signs_.suspect_of(charge).is_an_end() ||
                                std::ranges::any_of(charge.bad, has_failed_again);
        for (const uint32_t one : charge.bad) {
          if (!is_certain) run_again(one, 100);
        }
        convict(charge);
      } else if (!charge.is_proven) {
        leave_open(charge);
      } else if (2 * disturbed >= std::ssize(charge.bad)) {
        const double value = signs_[charge.bad[0]].value;
        if (signs_.symptom == Symptom::loss ||
            (signs_.symptom != Symptom::tail && looks_wrong(value)))
          judgement_.undecided += charge.bad.size();
        if (signs_.symptom == Symptom::slowness)
          judgement_.noticeable = std::max(judgement_.noticeable, value);
        for (const uint32_t one : charge.bad) signs_.is_explained[one] = true;
      } else {
        convict(charge);
      }
    }
  }

  bool may_cross_a_culprit(const Case& one) const {
    const bool is_blamed = rails_of_blamed_spines_.contains(layout_.rail_of[one.flow.from]) ||
                           std::ranges::any_of(evidence_.zones_of(one.flow), [&](const auto& zone) {
                             return blamed_zones_.contains(zone.first);
                           });
    return is_blamed && !is_traced_whole(evidence_.links_of(one, signs_.symptom <= Symptom::loss));
  }

  double factor_for_path_of(const Trial& trial) const {
    const Rules& rules = evidence_.rules;
    const Flow flow = trial.flow;
    if (rules.share_links && map_.distance(flow) == fabric::Distance::between_pods &&
        is_hidden_between_pods(evidence_.links_of(trial)))
      return kWorseThanAHiddenCollision;
    if (rules.slow_factor || map_.leaves_on_rail_of(flow.from) > 1) return 0;
    return rules.are_bulk ? kFactorForAnyPath : 2;
  }

  void set_aside_what_cannot_be_told() {
    for (uint32_t one = 0; one < cases_.all.size(); ++one) {
      if (!signs_.is_open[one] || !signs_[one].is_bad()) continue;
      const Case& each = cases_.all[one];
      signs_.is_explained[one] = may_cross_a_culprit(each);
      // One long tail is chance.
      signs_.is_open[one] =
          !signs_.is_explained[one] && signs_.symptom != Symptom::tail &&
          (signs_.symptom != Symptom::slowness || signs_[one].value >= factor_for_path_of(each));
    }
  }

  // Without leaves they are tried one at a time, so those like some that were cleared are not.
  void follow_unsure_flows() {
    std::vector<double> cleared(3);
    for (uint32_t one = 0; one < cases_.all.size(); ++one) {
      const Sign first = signs_.of_run(cases_.all[one].runs[0]);
      if (signs_[one].is_good() && first.state == State::unsure) cleared.push_back(first.value);
    }
    std::ranges::sort(cleared, std::greater());
    for (uint32_t one = 0; one < cases_.all.size(); ++one) {
      if (!signs_.is_open[one] || signs_[one].state != State::unsure) continue;
      const Case& each = cases_.all[one];
      if (signs_[one].has_collided || may_cross_a_culprit(each)) continue;
      const double value =
          signs_.symptom == Symptom::loss ? 1 + 300 * signs_[one].value : signs_[one].value;
      if (map_.leaves_on_rail_of(each.flow.from) > 1 || signs_[one].value > 1.15 * cleared[2])
        run_again(one, value);
      if (signs_.symptom == Symptom::slowness)
        judgement_.noticeable_on_paths = std::max(judgement_.noticeable_on_paths, value);
    }
  }

  // What is bad under load, and no port explains, is tried without it.
  void follow_loaded_flows() {
    std::set<std::pair<Flow, uint32_t>> apart;
    for (const Case& each : cases_.all) {
      if (!each.is_loaded && each.is_later()) apart.emplace(each.flow, each.label);
    }
    for (uint32_t one = 0; const Case& each : cases_.all) {
      const Observation& last = signs_.last_run(one);
      const bool is_bad = standing_[one] >= State::unsure || last.loss > 0;
      if (each.is_loaded && !each.is_later() && !last.failed && is_bad &&
          !signs_.is_explained[one] && !apart.contains({each.flow, each.label})) {
        judgement_.undecided += apart.empty() && standing_[one] >= State::unsure ? 1 : 0;
        leads_.reruns.push_back({{each.flow, each.label, Purpose::again, true},
                                 0,
                                 readings_[each.runs.back()].cost.ratio + last.loss});
      }
      if (standing_[one] < State::unsure && last.cost > 0 && !each.is_later() &&
          (each.is_loaded || !is_bad))
        leads_.controls.push_back({each.flow, each.label, Purpose::again});
      ++one;
    }
  }

  void follow_ports() {
    struct Record {
      size_t merit = 0;
      size_t tries = 0;
      bool has_bad_flow = false;
      bool has_failed = false;
      bool is_cut = false;
      bool is_blamed = false;
    };
    std::vector<std::array<Record, 2>> records(layout_.endpoints());
    for (uint32_t one = 0; const Case& each : cases_.all) {
      for (Record* record : {&records[each.flow.from].front(), &records[each.flow.to].back()}) {
        if (standing_[one] < State::unsure && !readings_[each.runs[0]].cost.is_capped)
          record->merit += standing_[one] == State::clear ? 2 : 1;
        record->tries += each.is_loaded ? 0 : signs_.tries_of(one);
        record->has_bad_flow |= standing_[one] >= State::unsure;
        record->has_failed |= signs_.last_run(one).failed;
        record->is_cut |= signs_.last_run(one).is_cut;
      }
      ++one;
    }
    for (const uint32_t suspect : blamed_ends_) {
      for (const uint32_t one : cases_.cases_of[suspect]) {
        for (const size_t role : {0U, 1U}) {
          const uint32_t end = role == 0 ? cases_.all[one].flow.from : cases_.all[one].flow.to;
          records[end][role].is_blamed |= signs_.holds(cases_.suspects[suspect], end);
        }
      }
    }
    leads_.is_sound.fill(std::vector<bool>(records.size()));
    for (uint32_t endpoint = 0; endpoint < records.size(); ++endpoint) {
      for (const size_t role : {0U, 1U}) {
        const Record& record = records[endpoint][role];
        leads_.is_sound[role][endpoint] =
            !record.is_blamed &&
            (record.merit > 0 || (!record.has_bad_flow && records[endpoint][1 - role].merit > 0));
        // A failure is blamed at once, and the port may yet work with a neighbour.
        const bool is_settled =
            record.has_failed
                ? record.is_cut || record.tries + records[endpoint][1 - role].tries >= 2
                : record.is_blamed || record.tries >= kMostReruns / 2;
        if (record.has_bad_flow && record.merit < 2 && !is_settled)
          leads_.ports.push_back({endpoint, role == 0, record.has_failed, record.tries});
      }
    }
  }

  void state_what_is_noticeable() {
    std::vector<double> factors;
    double on_paths = 0;
    judgement_.has_collided.assign(readings_.size(), false);
    for (uint32_t one = 0; const Case& each : cases_.all) {
      const Reading& first = readings_[each.runs[0]];
      judgement_.has_collided[each.runs[0]] =
          !signs_.is_explained[one++] && first.may_have_collided && !first.cost.is_clear();
      if (first.cost.ratio == 0 || each.is_later()) continue;
      factors.push_back(first.cost.factor * std::exp(first.cost.spread));
      on_paths = std::max(on_paths, factor_for_path_of(each));
    }
    if (factors.size() < 2) return;
    const double usual = stats::quantile_of(std::move(factors), 0.9);
    judgement_.noticeable = std::max(judgement_.noticeable, usual);
    judgement_.noticeable_on_paths = std::max({judgement_.noticeable_on_paths, usual, on_paths});
  }

  Signs signs_;
  const Evidence& evidence_ = signs_.evidence;
  const Layout& layout_ = evidence_.layout;
  const fabric::Map& map_ = layout_.map;
  const Cases& cases_ = signs_.cases;
  std::span<const Reading> readings_ = signs_.readings;
  Judgement& judgement_;
  Leads& leads_ = judgement_.leads;
  const bool has_later_runs_ = std::ranges::any_of(evidence_.runs, &Trial::is_later);
  /// By case, its worst in any symptom.
  std::vector<State> standing_ = std::vector(cases_.all.size(), State::clear);
  std::set<uint32_t> blamed_zones_;
  std::set<uint32_t> rails_of_blamed_spines_;
  std::vector<uint32_t> blamed_ends_;
};

}  // namespace

void find_culprits(const Evidence& evidence, std::span<const Reading> readings,
                   Judgement& judgement) {
  Search(evidence, readings, judgement).conclude();
}

}  // namespace rdmascope::judge
