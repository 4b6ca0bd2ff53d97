#include <cmath>
#include <queue>

#include "judge/judgement.h"
#include "stats/inference.h"

namespace rdmascope::judge {
namespace {

using Kind = Suspect::Kind;
using Way = Suspect::Way;

/// The chance that is allowed, each time the runs are judged, for noise to get anybody named.
constexpr double kChanceOfFalseBlame = 0.001;
/// No flow is run again more often than this for its own sake, nor a port with new partners.
constexpr size_t kMostReruns = 8;
/// A path whose length is not known may be longer than those that set the standard.
constexpr double kFactorForAnyPath = 1.5;

/// What a run, or a case, shows of one symptom.
struct Sign {
  enum class State {
    none,
    clear,   // so good that nothing on its way can be bad
    good,    //
    unsure,  // bad, but other flows may be why
    bad,
  };
  State state = State::none;
  double value = 0;
  bool is_capped = false;
  /// It shared a link with enough others to be this slow, so it speaks against no link.
  bool has_collided = false;

  bool is_bad() const { return state >= State::unsure; }
  bool is_good() const { return state == State::clear || state == State::good; }
};
using State = Sign::State;

Sign sign_of(Symptom symptom, const Observation& run, const Reading& reading) {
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

/// A suspect, with the cases that it is to explain.
struct Charge {
  uint32_t suspect = 0;
  /// All its flows are bad. Otherwise it only holds the fault somewhere.
  bool is_whole = false;
  std::vector<uint32_t> bad;
  size_t cases = 0;
  bool is_proven = false;
};

/// Finds the culprits of one symptom after another, and sets the cases that each explains aside.
class Search {
 public:
  Search(const Evidence& evidence, std::span<const Reading> readings, Judgement& judgement)
      : evidence_(evidence),
        layout_(evidence.layout),
        map_(layout_.map),
        readings_(readings),
        judgement_(judgement),
        leads_(judgement.leads),
        cases_(evidence),
        is_explained_(cases_.all.size()),
        standing_(cases_.all.size(), State::clear) {}

  void conclude() {
    for (const Symptom symptom : {Symptom::failure, Symptom::loss, Symptom::slowness_under_load,
                                  Symptom::slowness, Symptom::tail})
      look_for(symptom);
    follow_loaded_flows();
    follow_ports();
    state_what_is_noticeable();
  }

 private:
  const Suspect& suspect_of(const Charge& charge) const { return cases_.suspects[charge.suspect]; }
  const Observation& last_run(uint32_t one) const {
    return evidence_.runs[cases_.all[one].runs.back()];
  }
  Sign sign_of_run(uint32_t run) const {
    return sign_of(symptom_, evidence_.runs[run], readings_[run]);
  }
  size_t tries_of(uint32_t one) const {
    return static_cast<size_t>(std::ranges::count_if(
        cases_.all[one].runs, [&](uint32_t run) { return evidence_.runs[run].is_later(); }));
  }

  ptrdiff_t failures_of(uint32_t one) const {
    return std::ranges::count_if(cases_.all[one].runs,
                                 [&](uint32_t run) { return evidence_.runs[run].failed; });
  }

  // Nothing makes a flow faster than its path, but a path that loses packets may spare a flow.
  Sign sign_of_case(const Case& one) const {
    if (symptom_ == Symptom::failure) return sign_of_run(one.runs.back());
    std::array<size_t, 5> counts{};
    double least = INFINITY;
    for (const uint32_t run : one.runs) {
      const Sign sign = sign_of_run(run);
      ++counts.at(static_cast<size_t>(sign.state));
      if (sign.is_bad()) least = std::min(least, sign.value);
    }
    const auto [none, clear, good, unsure, bad] = counts;
    if (bad > 0 && clear + good <= (symptom_ == Symptom::loss ? bad : 0))
      return {State::bad, least};
    if (clear + good > 0)
      return {clear > 0 ? State::clear : State::good, 0,
              symptom_ != Symptom::loss && readings_[one.runs[0]].cost.is_capped};
    return unsure > 0
               ? Sign{State::unsure, least, false,
                      symptom_ == Symptom::slowness && readings_[one.runs.back()].has_collided}
               : Sign();
  }

  void look_for(Symptom symptom) {
    symptom_ = symptom;
    signs_.clear();
    for (uint32_t one = 0; const Case& each : cases_.all) {
      const Sign sign = sign_of_case(each);
      signs_.push_back(is_explained_[one] ? Sign() : sign);
      if (symptom != Symptom::tail) note_standing(one, sign);
      ++one;
    }
    if (std::ranges::none_of(signs_, &Sign::is_bad)) return;
    if (std::ranges::none_of(signs_, &Sign::is_good)) return name_a_hub();
    is_open_.assign(signs_.size(), true);
    find_good_ports();
    std::vector<Charge> charges = bring_charges(true);
    settle(charges);
    // Under load, flows that collide do so every time.
    if (symptom == Symptom::slowness_under_load) return;
    set_aside_what_cannot_be_told();
    charges = bring_charges(false);
    settle(charges);
    follow_unsure_flows();
  }

  void find_good_ports() {
    has_good_flow_.fill(std::vector<bool>(layout_.endpoints()));
    for (uint32_t one = 0; const Case& each : cases_.all) {
      if (signs_[one++].is_good())
        has_good_flow_[0][each.flow.from] = has_good_flow_[1][each.flow.to] = true;
    }
    std::array<double, 2> good_and_bad{};
    for (uint32_t one = 0; const Case& each : cases_.all) {
      const Sign& sign = signs_[one++];
      if (has_good_flow_[0][each.flow.from] && has_good_flow_[1][each.flow.to])
        ++good_and_bad[sign.is_bad() ? 1 : 0];
    }
    dead_paths_ = good_and_bad[1] / (good_and_bad[0] + good_and_bad[1]);
  }

  void note_standing(uint32_t one, Sign sign) {
    const Case& each = cases_.all[one];
    const bool is_of_speed =
        symptom_ == (each.is_loaded ? Symptom::slowness_under_load : Symptom::slowness);

    standing_[one] = std::max(standing_[one], sign.state);
    if (is_of_speed && sign.is_good() && sign_of_run(each.runs[0]).is_bad())
      judgement_.cleared.push_back(each.flow);
  }

  void name_a_hub() {
    if (symptom_ != Symptom::failure || cases_.all.size() < 2) return;
    const Flow first = cases_.all[0].flow;
    const auto is_hub = [&](uint32_t hub) {
      return std::ranges::all_of(cases_.all, [hub](const Case& one) {
        return one.flow.from == hub || one.flow.to == hub;
      });
    };
    if (is_hub(first.from) == is_hub(first.to)) return;
    judgement_.culprits.push_back({.symptom = symptom_,
                                   .first = is_hub(first.from) ? first.from : first.to,
                                   .stands_alone = true,
                                   .bad_flows = evidence_.runs,
                                   .flows = evidence_.runs.size()});
  }

  /// Without any bad case if the suspect does not fit them.
  Charge charge_against(uint32_t suspect, bool is_whole) const {
    Charge charge{suspect, is_whole};
    size_t clear = 0;
    for (const uint32_t one : cases_.cases_of[suspect]) {
      // A good flow inside a host has not touched its cables.
      const bool is_moot = (signs_[one].is_capped && cases_.suspects[suspect].holds_ports()) ||
                           (cases_.suspects[suspect].kind == Kind::host &&
                            layout_.is_inside_a_host(cases_.all[one].flow));
      const State state = is_open_[one] && !is_moot ? signs_[one].state : State::none;
      clear += state == State::clear ? 1 : 0;
      charge.cases += state == State::clear || state == State::good ? 1 : 0;
    }
    for (const uint32_t one : cases_.cases_of[suspect]) {
      if (is_open_[one] &&
          (signs_[one].state == State::bad ||
           (signs_[one].state == State::unsure && is_whole && clear == 0 &&
            cases_.suspects[suspect].kind != Kind::uplinks &&
            (!signs_[one].has_collided || cases_.suspects[suspect].holds_ports()))))
        charge.bad.push_back(one);
    }
    charge.cases += charge.bad.size();
    // One that has collided, or that a host has held up, does not belong with those of a slow link.
    if (symptom_ == Symptom::slowness && !cases_.suspects[suspect].holds_ports()) {
      double worst = 0;
      for (const uint32_t one : charge.bad)
        worst = std::max(worst, signs_[one].state == State::bad ? signs_[one].value : 0);
      const size_t milder = std::erase_if(
          charge.bad, [&](uint32_t one) { return signs_[one].value * signs_[one].value < worst; });
      if (is_whole) charge.cases -= milder;
    }
    const bool is_all_bad = 50 * clear <= charge.cases && 5 * charge.bad.size() >= 3 * charge.cases;
    if (charge.bad.empty() || (is_whole && !is_all_bad) || !is_plausible(charge))
      charge.bad.clear();
    return charge;
  }

  /// How many different values the ends of its bad flows have, up to `enough`.
  size_t count_ends(const Charge& charge, size_t enough, const auto& value_of) const {
    std::set<uint32_t> values;
    for (const uint32_t one : charge.bad) {
      values.insert({value_of(cases_.all[one].flow.from), value_of(cases_.all[one].flow.to)});
      if (values.size() >= enough) break;
    }
    return values.size();
  }

  bool shares_another_leaf(const Charge& charge) const {
    const Flow first = cases_.all[charge.bad[0]].flow;
    return map_.leaves_on_rail_of(first.from) > 2 &&
           std::ranges::any_of(std::array{first.from, first.to}, [&](uint32_t end) {
             const uint32_t leaf = map_.leaf_of(end);
             return (suspect_of(charge).kind != Kind::dead_end ||
                     leaf != suspect_of(charge).number) &&
                    std::ranges::all_of(charge.bad, [&](uint32_t one) {
                      const Flow flow = cases_.all[one].flow;
                      return map_.leaf_of(flow.from) == leaf || map_.leaf_of(flow.to) == leaf;
                    });
           });
  }

  bool is_plausible(const Charge& charge) const {
    const Suspect& suspect = suspect_of(charge);
    const bool may_drop = symptom_ == Symptom::failure || symptom_ == Symptom::loss;
    const bool is_half_bad = 2 * charge.bad.size() >= charge.cases;
    const auto host_of = [&](uint32_t endpoint) { return layout_.host_of[endpoint]; };
    if (suspect.with_acks && !may_drop) return false;
    // Where many paths are dead, all the flows of a sound port may meet one.
    if (symptom_ == Symptom::failure && suspect.is_an_end() && !last_run(charge.bad[0]).is_cut &&
        static_cast<double>(layout_.endpoints()) * std::pow(dead_paths_, charge.bad.size()) >
            0.02 &&
        dead_paths_ > 0.25)
      return false;
    if (symptom_ == Symptom::slowness_under_load &&
        (charge.bad.size() < 3 || (!suspect.is_an_end() && suspect.kind != Kind::rail)))
      return false;
    // With one partner it is as likely the link's fault.
    const size_t ends = charge.is_whole ? 3 : 4;
    if (suspect.is_an_end() && !charge.is_whole && (!is_half_bad || may_be_its_path(charge)))
      return false;
    switch (suspect.kind) {
      case Kind::port: return count_ends(charge, ends, std::identity()) >= ends;
      case Kind::host:
        return count_ends(charge, ends, host_of) >= ends && (charge.is_whole || !has_port(charge));
      case Kind::rail: return charge.is_whole && count_ends(charge, 3, host_of) >= 3;
      case Kind::leaf: return charge.is_whole && map_.ports_on(suspect.number) >= 3;
      case Kind::spine:
        // Between two leaves it carries the same flows as each of its links.
        if (map_.leaves_on_rail_of(cases_.all[charge.bad[0]].flow.from) < 3) return false;
        [[fallthrough]];
      case Kind::link:
      case Kind::cable:
        return suspect.link.is_known &&
               (charge.is_whole ||
                (may_drop && charge.bad.size() >= 3 && 3 * charge.bad.size() >= charge.cases));
      case Kind::silent_spine:
        if (!ends_most_leaves(charge)) return false;
        [[fallthrough]];
      case Kind::dead_end:
        // A switch that never answers hides the link behind it.
        return charge.is_whole && symptom_ == Symptom::failure &&
               (!suspect.link.is_up || !shares_another_leaf(charge));
      case Kind::inside: return !charge.is_whole;
      case Kind::uplinks: break;
    }
    // A dead port is on no known leaf.
    if (suspect.number < fabric::kPod && map_.ports_on(suspect.number) == 1) return false;
    return !charge.is_whole || charge.bad.size() >= 3;
  }

  /// For a port that has good flows too. Without labels, all flows to it may cross one link.
  bool may_be_its_path(const Charge& charge) const {
    const Case& first = cases_.all[charge.bad[0]];
    if (map_.leaves_on_rail_of(first.flow.from) < 2)
      return first.label == 0 && symptom_ != Symptom::failure;
    return std::ranges::none_of(charge.bad, [&](uint32_t one) {
      return map_.distance(cases_.all[one].flow) == fabric::Distance::in_leaf ||
             is_traced_whole(evidence_.links_of(cases_.all[one]));
    });
  }

  bool ends_most_leaves(const Charge& charge) const {
    std::map<uint32_t, size_t> by_leaf;
    for (const uint32_t one : charge.bad) {
      for (const fabric::Link& link : evidence_.links_of(cases_.all[one], true))
        by_leaf[link.zone] += link.is_dead_end && link.is_up ? 1 : 0;
    }
    const auto ended = std::ranges::count_if(by_leaf, [&](const auto& leaf) {
      return 4 * leaf.second * map_.leaves_in_pod_of(suspect_of(charge).number) > charge.bad.size();
    });
    return 3 * static_cast<size_t>(ended) > 2 * map_.leaves_in_pod_of(suspect_of(charge).number);
  }

  bool has_port(const Charge& charge) const {
    return std::ranges::count(layout_.host_of, layout_.host_of[suspect_of(charge).number]) > 1;
  }

  /// The logarithm of how much likelier its flows are with a fault in it than without.
  static double weight_of(const Charge& charge) {
    constexpr double kOddsAgainstABadFlow = 11;
    const auto bad = static_cast<double>(charge.bad.size());
    const auto all = static_cast<double>(charge.cases);
    return bad * (kOddsAgainstABadFlow + std::log(bad / all)) +
           (bad < all ? (all - bad) * std::log(1 - bad / all) : 0);
  }

  /// The suspect that explains the most, and then the same for the cases that are left.
  std::vector<Charge> bring_charges(bool are_whole) {
    const auto rank_of = [&](const Charge& charge) {
      const Suspect& suspect = suspect_of(charge);
      return std::tuple(weight_of(charge), -static_cast<int>(suspect.kind), !suspect.with_acks,
                        suspect.is_an_end() == (suspect.way == Way::both), charge.suspect);
    };
    std::priority_queue<decltype(rank_of({}))> queue;
    std::vector<bool> is_queued(cases_.suspects.size());
    const auto enqueue = [&](uint32_t suspect) {
      const Charge charge = charge_against(suspect, are_whole);
      if (!charge.bad.empty()) queue.push(rank_of(charge));
    };
    for (uint32_t one = 0; one < signs_.size(); ++one) {
      if (!is_open_[one] || !signs_[one].is_bad()) continue;
      for (const uint32_t suspect : cases_.all[one].suspects) {
        if (!is_queued[suspect]) enqueue(suspect);
        is_queued[suspect] = true;
      }
    }
    std::vector<Charge> charges;
    while (!queue.empty()) {
      const auto rank = queue.top();
      queue.pop();
      Charge charge = charge_against(std::get<uint32_t>(rank), are_whole);
      if (charge.bad.empty()) continue;
      if (rank_of(charge) < rank) {
        queue.push(rank_of(charge));
        continue;
      }
      for (const uint32_t one : are_whole ? cases_.cases_of[charge.suspect] : charge.bad)
        is_open_[one] = is_open_[one] && !signs_[one].is_bad();
      charges.push_back(std::move(charge));
    }
    return charges;
  }

  /// Which runs a test goes by.
  struct Among {
    bool only_later = false;
    /// Flows inside a leaf meet no collisions, and so have less noise.
    bool only_in_leaves = false;
    bool with_collided = false;
  };

  bool counts(uint32_t run, Among among) const {
    const Observation& own = evidence_.runs[run];
    const Sign sign = sign_of_run(run);
    return sign.state != State::none && (!sign.has_collided || among.with_collided) &&
           (own.is_later() || !among.only_later) &&
           (!among.only_in_leaves || map_.distance(own.flow) == fabric::Distance::in_leaf);
  }

  /// The values of the runs that no charge explains, in order.
  std::vector<double> noise_beside(const std::vector<Charge>& charges, Among among) const {
    std::vector<bool> is_charged = is_explained_;
    for (const Charge& charge : charges) {
      for (const uint32_t one : charge.bad) is_charged[one] = true;
    }
    std::vector<double> noise;
    for (uint32_t one = 0; one < signs_.size(); ++one) {
      // A flow that is still under suspicion is no control.
      if (is_charged[one] ||
          (among.only_later && signs_[one].is_bad() && !cases_.all[one].is_later()))
        continue;
      for (const uint32_t run : cases_.all[one].runs) {
        if (counts(run, among)) noise.push_back(sign_of_run(run).value);
      }
    }
    std::ranges::sort(noise);
    return noise;
  }

  /// How many runs it has, and the values of the bad ones. None unless those are most.
  std::pair<size_t, std::vector<double>> runs_of(const Charge& charge, Among among) const {
    const bool needs_sure_runs = among.only_later && !suspect_of(charge).holds_ports();
    size_t runs = 0;
    std::vector<double> bad;
    for (const uint32_t one : charge.is_whole ? cases_.cases_of[charge.suspect] : charge.bad) {
      for (const uint32_t run : cases_.all[one].runs) {
        const Sign sign = sign_of_run(run);
        if (signs_[one].state == State::none || !counts(run, among) ||
            (sign.is_capped && suspect_of(charge).holds_ports()) ||
            (needs_sure_runs && sign.state == State::unsure))
          continue;
        ++runs;
        if (sign.is_bad()) bad.push_back(sign.value);
      }
    }
    if (bad.size() < 2 || 2 * bad.size() < runs) bad.clear();
    return {runs, bad};
  }

  // It goes by ranks, since the noise of a busy host is nothing like a normal distribution. Each of
  // the `rivals` could have been the one.
  bool is_beyond(const Charge& charge, const std::vector<double>& noise, Among among,
                 double log_of_rivals) const {
    const auto [runs, bad] = runs_of(charge, among);
    return !bad.empty() &&
           log_of_rivals + stats::log_of_choices(runs, bad.size()) +
                   stats::log_chance_of_all_reaching(bad.size(), std::ranges::min(bad), noise) <
               std::log(kChanceOfFalseBlame);
  }

  /// A port whose partners are all bad themselves looks just like a bad one.
  bool has_sound_partners(const Charge& charge) const {
    size_t in_that_role = 0;
    size_t in_any = 0;
    for (const uint32_t one : charge.bad) {
      const auto [from, to] = cases_.all[one].flow;
      const bool is_client = holds(suspect_of(charge), from);
      const uint32_t partner = is_client ? to : from;
      in_that_role += has_good_flow_[is_client ? 1 : 0][partner] ? 1 : 0;
      in_any += has_good_flow_[0][partner] || has_good_flow_[1][partner] ? 1 : 0;
    }
    return !suspect_of(charge).is_an_end() || (in_that_role >= 1 && in_any >= 2);
  }

  // First runs only raise a suspicion, so it always takes later ones.
  void weigh(std::vector<Charge>& charges) {
    size_t followed = 1;
    for (uint32_t one = 0; const Case& each : cases_.all)
      followed += tries_of(one++) > 0 && sign_of_run(each.runs[0]).state >=
                                             (each.is_later() ? State::unsure : State::bad)
                      ? 1
                      : 0;
    std::set<uint32_t> proven;
    for (const bool only_in_leaves : {false, true}) {
      const Among all{false, only_in_leaves};
      std::vector<Charge> beyond = charges;
      std::erase_if(beyond, [](const Charge& charge) { return !charge.is_whole; });
      // The flows of one that is let off are noise too, which may then let another off.
      for (size_t before = 0; beyond.size() != before && !beyond.empty();) {
        before = beyond.size();
        const std::vector<double> noise = noise_beside(beyond, all);
        std::erase_if(beyond, [&](const Charge& charge) {
          return !is_beyond(charge, noise, all, std::log(3.0 * layout_.endpoints()));
        });
      }
      for (const Charge& charge : beyond) proven.insert(charge.suspect);
      const Among later{true, only_in_leaves};
      const std::vector<double> noise = noise_beside(charges, later);
      for (const Charge& charge : charges) {
        // A part that only holds a fault gathers whichever flows have stayed bad.
        const auto stayed = static_cast<size_t>(
            std::ranges::count_if(charge.bad, [&](uint32_t one) { return tries_of(one) > 0; }));
        const double log_of_rivals =
            std::log(followed) +
            (charge.is_whole ? 0 : stats::log_of_choices(std::max(followed - 1, stayed), stayed));
        if (is_beyond(charge, noise, later, log_of_rivals)) proven.insert(charge.suspect);
      }
    }
    for (Charge& charge : charges) {
      charge.is_proven =
          proven.contains(charge.suspect) && has_sound_partners(charge) &&
          !runs_of(charge, {.only_later = true, .with_collided = true}).second.empty();
    }
  }

  /// Without the flows that may only have collided, if it has others.
  Charge surest_of(Charge charge) const {
    const auto is_unsure = [&](uint32_t one) { return signs_[one].state == State::unsure; };
    if (!std::ranges::all_of(charge.bad, is_unsure)) std::erase_if(charge.bad, is_unsure);
    return charge;
  }

  /// Its own leaf or pod, and any other that all its flows have left or entered.
  std::vector<fabric::Link> zones_like(const Charge& charge) const {
    const Suspect& own = suspect_of(charge);
    std::vector<fabric::Link> like{{.zone = own.number, .is_dead_end = own.kind == Kind::dead_end}};
    const auto zone_of = [&](uint32_t end) {
      return own.number < fabric::kPod ? map_.leaf_of(end) : map_.pod_of(end);
    };
    const Flow first = cases_.all[charge.bad[0]].flow;
    for (const uint32_t zone : {zone_of(first.from), zone_of(first.to)}) {
      const auto touches = [&](uint32_t one) {
        return zone_of(cases_.all[one].flow.from) == zone ||
               zone_of(cases_.all[one].flow.to) == zone;
      };
      if (zone != own.number && std::ranges::all_of(charge.bad, touches))
        like.push_back({.zone = zone});
    }
    return like;
  }

  /// Those of its flows' links that have carried them all, and no good one.
  std::vector<fabric::Link> links_like(const Charge& charge) const {
    const Suspect& own = suspect_of(charge);
    // Answers are lost on their way back too, so a trace may end before the wrong link.
    if (own.kind == Kind::dead_end || own.kind == Kind::uplinks) return zones_like(charge);
    if (own.kind != Kind::link && own.kind != Kind::cable) return {};
    using Cable = std::pair<uint32_t, uint64_t>;
    std::map<Cable, std::pair<std::set<uint32_t>, std::set<uint32_t>>> cases_and_links;
    for (const uint32_t one : charge.bad) {
      for (const uint32_t number : cases_.all[one].suspects) {
        const Suspect& other = cases_.suspects[number];
        const auto is_clear = [&](uint32_t its) { return signs_[its].state == State::clear; };
        const bool is_own =
            own.kind == Kind::link ? number == charge.suspect : other.link.cable == own.link.cable;
        if (other.kind != Kind::link || other.with_acks != own.with_acks ||
            (!is_own && std::ranges::any_of(cases_.cases_of[number], is_clear)))
          continue;
        auto& [its_cases, links] = cases_and_links[{other.link.zone, other.link.cable}];
        its_cases.insert(one);
        links.insert(number);
      }
    }
    std::vector<fabric::Link> like;
    for (const auto& [cable, both] : cases_and_links) {
      if (both.first.size() < charge.bad.size()) continue;
      for (const uint32_t number : both.second) like.push_back(cases_.suspects[number].link);
    }
    return like;
  }

  /// Where so many would have to collide, they have not.
  void add_flows_as_slow(Charge& charge) const {
    const double least = std::max(6.0, 0.9 * signs_[charge.bad[0]].value);
    for (const uint32_t one : cases_.cases_of[charge.suspect]) {
      if (!is_open_[one] || signs_[one].state != State::unsure || signs_[one].value < least)
        continue;
      charge.bad.push_back(one);
      ++charge.cases;
    }
  }

  void convict(Charge& charge) {
    const Suspect& suspect = suspect_of(charge);
    if (!charge.is_whole && symptom_ == Symptom::slowness) add_flows_as_slow(charge);
    std::ranges::stable_sort(charge.bad, std::greater(), [&](uint32_t one) {
      return std::tuple(!last_run(one).is_cut, signs_[one].state, !cases_.all[one].is_loaded,
                        symptom_ == Symptom::loss ? signs_[one].value : 0, tries_of(one));
    });
    std::vector<Observation> runs;
    std::vector<double> slowdowns;
    for (const uint32_t one : charge.bad) {
      runs.push_back(last_run(one));
      if (signs_[one].state == signs_[charge.bad[0]].state) slowdowns.push_back(signs_[one].value);
    }
    Culprit culprit =
        culprit_of(evidence_, suspect, std::move(runs), links_like(surest_of(charge)));
    culprit.symptom = symptom_;
    if (culprit.flows == 0) culprit.flows = charge.cases;
    culprit.slowdown = stats::quantile_of(std::move(slowdowns), 0.5);
    if (symptom_ > Symptom::loss) {
      const Observation& example = culprit.bad_flows[0];
      culprit.bound = (symptom_ == Symptom::tail ? example.tail : example.cost) /
                      sign_of_run(cases_.all[charge.bad[0]].runs.back()).value *
                      std::sqrt(signs_[charge.bad[0]].value);
    }
    for (const uint32_t one : charge.is_whole ? cases_.cases_of[charge.suspect] : charge.bad)
      is_explained_[one] = true;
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
    const Observation& last = last_run(one);
    const size_t tries = tries_of(one);
    // A flow that fails costs its round a timeout.
    if (tries < kMostReruns && failures_of(one) < 2 && !last.is_cut &&
        (last.failed || last.cost > 0))
      leads_.reruns.push_back({{last.flow, last.label, Purpose::again},
                               tries,
                               urgency,
                               signs_[one].state == State::bad});
  }

  void leave_open(const Charge& charge) {
    for (const uint32_t one : charge.bad) {
      const double value = signs_[one].value;
      const bool is_sure = signs_[one].state == State::bad;
      if (symptom_ == Symptom::slowness_under_load) {
        leads_.loaded_rounds.insert(evidence_.runs[cases_.all[one].runs[0]].round);
        continue;
      }

      run_again(one, (symptom_ == Symptom::loss ? 2.5 : value) /
                         std::sqrt(1.0 + static_cast<double>(tries_of(one))));
      if (is_sure && !suspect_of(charge).is_an_end() && tries_of(one) < kMostReruns) {
        for (const auto& [zone, sign] : evidence_.zones_of(cases_.all[one].flow))
          leads_.open_zones.insert(zone);
      }
      if (symptom_ == Symptom::loss) judgement_.undecided += is_sure && tries_of(one) > 2 ? 1 : 0;
      if (symptom_ != Symptom::slowness) continue;
      const bool looks_wrong =
          value >= evidence_.rules.slow_factor.value_or(evidence_.rules.coarse_factor);
      // The last rounds may leave a flow or two that a host has held up.
      const bool is_new = cases_.all[one].runs.size() == 1 && value < 3 && has_later_runs_;
      judgement_.undecided +=
          looks_wrong && !is_new && !signs_[one].has_collided &&
                  (is_sure || (suspect_of(charge).is_an_end() && tries_of(one) > 0))
              ? 1
              : 0;
      double& noticeable =
          suspect_of(charge).is_an_end() ? judgement_.noticeable : judgement_.noticeable_on_paths;
      noticeable = std::max(noticeable, value);
    }
  }

  void settle(std::vector<Charge>& charges) {
    if (charges.empty()) return;
    if (symptom_ != Symptom::failure) weigh(charges);
    for (Charge& charge : charges) {
      const auto disturbed = std::ranges::count_if(
          charge.bad, [&](uint32_t one) { return last_run(one).is_disturbed; });
      const bool is_left_over = !suspect_of(charge).holds_ports() &&
                                std::ranges::all_of(surest_of(charge).bad, [&](uint32_t one) {
                                  return may_cross_a_culprit(cases_.all[one]);
                                });
      if (is_left_over) {
        for (const uint32_t one : charge.bad) is_explained_[one] = true;
      } else if (symptom_ == Symptom::failure) {
        // A flow may have failed only because it collided on a slow link.
        const auto has_failed_again = [&](uint32_t one) { return failures_of(one) > 1; };
        const bool is_certain =
            suspect_of(charge).is_an_end() || std::ranges::any_of(charge.bad, has_failed_again);
        for (const uint32_t one : charge.bad) {
          if (!is_certain) run_again(one, 100);
        }
        convict(charge);
      } else if (!charge.is_proven) {
        leave_open(charge);
      } else if (2 * disturbed >= std::ssize(charge.bad)) {
        const bool looks_wrong =
            signs_[charge.bad[0]].value >=
            evidence_.rules.slow_factor.value_or(evidence_.rules.coarse_factor);
        judgement_.undecided += symptom_ != Symptom::tail && looks_wrong ? charge.bad.size() : 0;
        for (const uint32_t one : charge.bad) is_explained_[one] = true;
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
    return is_blamed && !is_traced_whole(evidence_.links_of(one, symptom_ <= Symptom::loss));
  }

  double factor_for_path_of(const Trial& trial) const {
    const Rules& rules = evidence_.rules;
    const Flow flow = trial.flow;
    if (rules.share_links && map_.distance(flow) == fabric::Distance::between_pods &&
        !is_traced_whole(evidence_.links_of(trial)))
      return kWorseThanAHiddenCollision;
    if (rules.slow_factor || map_.leaves_on_rail_of(flow.from) > 1) return 0;
    return rules.are_bulk ? kFactorForAnyPath : 2;
  }

  void set_aside_what_cannot_be_told() {
    for (uint32_t one = 0; one < signs_.size(); ++one) {
      if (!is_open_[one] || !signs_[one].is_bad()) continue;
      const Case& each = cases_.all[one];
      is_explained_[one] = may_cross_a_culprit(each);
      // One long tail is chance.
      is_open_[one] =
          !is_explained_[one] && symptom_ != Symptom::tail &&
          (symptom_ != Symptom::slowness || signs_[one].value >= factor_for_path_of(each));
    }
  }

  // Without leaves they are tried one at a time, so those like some that were cleared are not.
  void follow_unsure_flows() {
    std::vector<double> cleared(3);
    for (uint32_t one = 0; one < signs_.size(); ++one) {
      const Sign first = sign_of_run(cases_.all[one].runs[0]);
      if (signs_[one].is_good() && first.state == State::unsure) cleared.push_back(first.value);
    }
    std::ranges::sort(cleared, std::greater());
    for (uint32_t one = 0; one < signs_.size(); ++one) {
      if (!is_open_[one] || signs_[one].state != State::unsure) continue;
      const Case& each = cases_.all[one];
      if (signs_[one].has_collided || may_cross_a_culprit(each)) continue;
      const double value =
          symptom_ == Symptom::loss ? 1 + 300 * signs_[one].value : signs_[one].value;
      if (map_.leaves_on_rail_of(each.flow.from) > 1 || signs_[one].value > 1.15 * cleared[2])
        run_again(one, value);
      if (symptom_ == Symptom::slowness)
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
      const Observation& last = last_run(one);
      const bool is_bad = standing_[one] >= State::unsure || last.loss > 0;
      if (each.is_loaded && !each.is_later() && !last.failed && is_bad && !is_explained_[one] &&
          !apart.contains({each.flow, each.label})) {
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
        record->tries += each.is_loaded ? 0 : tries_of(one);
        record->has_bad_flow |= standing_[one] >= State::unsure;
        record->has_failed |= last_run(one).failed;
        record->is_cut |= last_run(one).is_cut;
      }
      ++one;
    }
    for (const uint32_t suspect : blamed_ends_) {
      // Its partners have the flows with sound ports that they need.
      for (const uint32_t one : cases_.cases_of[suspect]) {
        for (const size_t role : {0U, 1U}) {
          const uint32_t end = role == 0 ? cases_.all[one].flow.from : cases_.all[one].flow.to;
          records[end][role].is_blamed |= holds(cases_.suspects[suspect], end);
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

  bool holds(const Suspect& suspect, uint32_t endpoint) const {
    if (suspect.kind == Kind::leaf) return map_.leaf_of(endpoint) == suspect.number;
    if (suspect.kind == Kind::host)
      return layout_.host_of[endpoint] == layout_.host_of[suspect.number];
    return suspect.kind == Kind::rail || endpoint == suspect.number;
  }

  void state_what_is_noticeable() {
    std::vector<double> factors;
    double on_paths = 0;
    judgement_.has_collided.assign(readings_.size(), false);
    for (uint32_t one = 0; const Case& each : cases_.all) {
      const Reading& first = readings_[each.runs[0]];
      judgement_.has_collided[each.runs[0]] =
          !is_explained_[one++] && first.may_have_collided && !first.cost.is_clear();
      if (first.cost.ratio == 0 || each.is_later()) continue;
      factors.push_back(first.cost.factor * std::exp(first.cost.spread));
      on_paths = std::max(on_paths, factor_for_path_of(each));
    }
    if (factors.size() < 2) return;
    const double usual = stats::quantile_of(std::move(factors), 0.9);
    judgement_.noticeable = std::max(judgement_.noticeable, usual);
    judgement_.noticeable_on_paths = std::max({judgement_.noticeable_on_paths, usual, on_paths});
  }

  const Evidence& evidence_;
  const Layout& layout_;
  const fabric::Map& map_;
  std::span<const Reading> readings_;
  Judgement& judgement_;
  Leads& leads_;
  const Cases cases_;
  const bool has_later_runs_ = std::ranges::any_of(evidence_.runs, &Trial::is_later);
  // By case.
  std::vector<bool> is_explained_;
  std::vector<State> standing_;  // its worst in any symptom
  std::set<uint32_t> blamed_zones_;
  std::set<uint32_t> rails_of_blamed_spines_;
  std::vector<uint32_t> blamed_ends_;

  // Of the symptom at hand.
  Symptom symptom_ = Symptom::failure;
  std::vector<Sign> signs_;
  std::vector<bool> is_open_;
  std::array<std::vector<bool>, 2> has_good_flow_;
  /// The share of bad flows between such ports.
  double dead_paths_ = 0;
};

}  // namespace

void find_culprits(const Evidence& evidence, std::span<const Reading> readings,
                   Judgement& judgement) {
  Search(evidence, readings, judgement).conclude();
}

}  // namespace rdmascope::judge
