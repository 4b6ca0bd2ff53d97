#include <cmath>
#include <queue>

#include "judge/signs.h"

namespace rdmascope::judge {
namespace {

using Kind = Suspect::Kind;
using State = Sign::State;
using Way = Suspect::Way;

class Charges {
 public:
  explicit Charges(Signs& signs) : signs_(signs) {}

  std::vector<Charge> bring(bool are_whole) {
    const auto rank_of = [&](const Charge& charge) {
      const Suspect& suspect = signs_.suspect_of(charge);
      return std::tuple(weight_of(charge), -static_cast<int>(suspect.kind), !suspect.with_acks,
                        suspect.is_an_end() == (suspect.way == Way::both), charge.suspect);
    };
    std::priority_queue<decltype(rank_of({}))> queue;
    std::vector<bool> is_queued(cases_.suspects.size());
    const auto enqueue = [&](uint32_t suspect) {
      const Charge charge = charge_against(suspect, are_whole);
      if (!charge.bad.empty()) queue.push(rank_of(charge));
    };
    for (uint32_t one = 0; one < cases_.all.size(); ++one) {
      if (!signs_.is_open[one] || !signs_[one].is_bad()) continue;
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
        signs_.is_open[one] = signs_.is_open[one] && !signs_[one].is_bad();
      charges.push_back(std::move(charge));
    }
    return charges;
  }

 private:
  /// Without any bad case if the suspect does not fit them.
  Charge charge_against(uint32_t suspect, bool is_whole) const {
    Charge charge{suspect, is_whole};
    size_t clear = 0;
    for (const uint32_t one : cases_.cases_of[suspect]) {
      // A good flow inside a host has not touched its cables.
      const bool is_moot = (signs_[one].is_capped && cases_.suspects[suspect].holds_ports()) ||
                           (cases_.suspects[suspect].kind == Kind::host &&
                            layout_.is_inside_a_host(cases_.all[one].flow));
      const State state = signs_.is_open[one] && !is_moot ? signs_[one].state : State::none;
      clear += state == State::clear ? 1 : 0;
      charge.cases += state == State::clear || state == State::good ? 1 : 0;
    }
    for (const uint32_t one : cases_.cases_of[suspect]) {
      if (signs_.is_open[one] &&
          (signs_[one].state == State::bad ||
           (signs_[one].state == State::unsure && is_whole && clear == 0 &&
            cases_.suspects[suspect].kind != Kind::uplinks &&
            (!signs_[one].has_collided || cases_.suspects[suspect].holds_ports()))))
        charge.bad.push_back(one);
    }
    charge.cases += charge.bad.size();
    // One that has collided, or that a host has held up, does not belong with those of a slow link.
    if (signs_.symptom == Symptom::slowness && !cases_.suspects[suspect].holds_ports()) {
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
             return (signs_.suspect_of(charge).kind != Kind::dead_end ||
                     leaf != signs_.suspect_of(charge).number) &&
                    std::ranges::all_of(charge.bad, [&](uint32_t one) {
                      const Flow flow = cases_.all[one].flow;
                      return map_.leaf_of(flow.from) == leaf || map_.leaf_of(flow.to) == leaf;
                    });
           });
  }

  bool is_plausible(const Charge& charge) const {
    const Suspect& suspect = signs_.suspect_of(charge);
    const bool may_drop = signs_.symptom == Symptom::failure || signs_.symptom == Symptom::loss;
    const bool is_half_bad = 2 * charge.bad.size() >= charge.cases;
    const auto host_of = [&](uint32_t endpoint) { return layout_.host_of[endpoint]; };
    if (suspect.with_acks && !may_drop) return false;
    // Where many paths are dead, all the flows of a sound port may meet one.
    if (signs_.symptom == Symptom::failure && suspect.is_an_end() &&
        !signs_.last_run(charge.bad[0]).is_cut &&
        static_cast<double>(layout_.endpoints()) * std::pow(signs_.bad_share, charge.bad.size()) >
            0.02 &&
        signs_.bad_share > 0.25)
      return false;
    if (signs_.symptom == Symptom::slowness_under_load &&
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
        return charge.is_whole && signs_.symptom == Symptom::failure &&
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
      return first.label == 0 && signs_.symptom != Symptom::failure;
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
      return 4 * leaf.second * map_.leaves_in_pod_of(signs_.suspect_of(charge).number) >
             charge.bad.size();
    });
    return 3 * static_cast<size_t>(ended) >
           2 * map_.leaves_in_pod_of(signs_.suspect_of(charge).number);
  }

  bool has_port(const Charge& charge) const {
    return std::ranges::count(layout_.host_of, layout_.host_of[signs_.suspect_of(charge).number]) >
           1;
  }

  /// The logarithm of how much likelier its flows are with a fault in it than without.
  static double weight_of(const Charge& charge) {
    constexpr double kOddsAgainstABadFlow = 11;
    const auto bad = static_cast<double>(charge.bad.size());
    const auto all = static_cast<double>(charge.cases);
    return bad * (kOddsAgainstABadFlow + std::log(bad / all)) +
           (bad < all ? (all - bad) * std::log(1 - bad / all) : 0);
  }

  Signs& signs_;
  const Evidence& evidence_ = signs_.evidence;
  const Layout& layout_ = evidence_.layout;
  const fabric::Map& map_ = layout_.map;
  const Cases& cases_ = signs_.cases;
};

/// Its own leaf or pod, and any other that all its flows have left or entered.
std::vector<fabric::Link> zones_like(const Signs& signs, const Charge& charge) {
  const Suspect& own = signs.suspect_of(charge);
  std::vector<fabric::Link> like{{.zone = own.number, .is_dead_end = own.kind == Kind::dead_end}};
  const auto zone_of = [&](uint32_t end) {
    return own.number < fabric::kPod ? signs.evidence.layout.map.leaf_of(end)
                                     : signs.evidence.layout.map.pod_of(end);
  };
  const Flow first = signs.cases.all[charge.bad[0]].flow;
  for (const uint32_t zone : {zone_of(first.from), zone_of(first.to)}) {
    const auto touches = [&](uint32_t one) {
      return zone_of(signs.cases.all[one].flow.from) == zone ||
             zone_of(signs.cases.all[one].flow.to) == zone;
    };
    if (zone != own.number && std::ranges::all_of(charge.bad, touches))
      like.push_back({.zone = zone});
  }
  return like;
}

}  // namespace

std::vector<Charge> bring_charges(Signs& signs, bool are_whole) {
  return Charges(signs).bring(are_whole);
}

Charge surest_of(const Signs& signs, Charge charge) {
  const auto is_unsure = [&](uint32_t one) { return signs[one].state == State::unsure; };
  if (!std::ranges::all_of(charge.bad, is_unsure)) std::erase_if(charge.bad, is_unsure);
  return charge;
}

// Those of its flows' links that have carried them all, and no good one.
std::vector<fabric::Link> links_like(const Signs& signs, const Charge& charge) {
  const Suspect& own = signs.suspect_of(charge);
  // Answers are lost on their way back too, so a trace may end before the wrong link.
  if (own.kind == Kind::dead_end || own.kind == Kind::uplinks) return zones_like(signs, charge);
  if (own.kind != Kind::link && own.kind != Kind::cable) return {};
  using Cable = std::pair<uint32_t, uint64_t>;
  std::map<Cable, std::pair<std::set<uint32_t>, std::set<uint32_t>>> cases_and_links;
  for (const uint32_t one : charge.bad) {
    for (const uint32_t number : signs.cases.all[one].suspects) {
      const Suspect& other = signs.cases.suspects[number];
      const auto is_clear = [&](uint32_t its) { return signs[its].state == State::clear; };
      const bool is_own =
          own.kind == Kind::link ? number == charge.suspect : other.link.cable == own.link.cable;
      if (other.kind != Kind::link || other.with_acks != own.with_acks ||
          (!is_own && std::ranges::any_of(signs.cases.cases_of[number], is_clear)))
        continue;
      auto& [its_cases, links] = cases_and_links[{other.link.zone, other.link.cable}];
      its_cases.insert(one);
      links.insert(number);
    }
  }
  std::vector<fabric::Link> like;
  for (const auto& [cable, both] : cases_and_links) {
    if (both.first.size() < charge.bad.size()) continue;
    for (const uint32_t number : both.second) like.push_back(signs.cases.suspects[number].link);
  }
  return like;
}

}  // namespace rdmascope::judge
