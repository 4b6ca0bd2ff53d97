#include "rounds/inquiry.h"

#include "judge/judgement.h"
#include "rounds/later_round.h"
#include "rounds/schedule.h"

namespace rdmascope {
namespace {

using judge::Culprit;
using judge::Leads;

/// After any other pattern than a screen.
constexpr uint32_t kMostLaterRounds = 40;

constexpr size_t kFewestControls = 4;
/// A loaded round is run again so often, and its bad flows are tried apart in so many rounds.
constexpr uint32_t kMostTriesOfALoad = 4;
constexpr size_t kMostTracesOfAPort = 32;

class Inquiry {
 public:
  explicit Inquiry(const Fieldwork& work)
      : work_(work), evidence_(work.evidence), layout_(evidence_.layout), planner_(work) {}

  void conduct() {
    planner_.map_the_fabric();
    const bool is_screen = work_.options.pattern == Pattern::screen;
    last_round_ = work_.options.rounds.value_or(UINT32_MAX);
    if (is_screen) {
      last_round_ = std::min(last_round_, kMostScreenRounds);
      screen();
    } else {
      run_pattern();
      last_round_ = rounds_ + kMostLaterRounds;
    }
    work_.end_first_runs();
    judgement_ = judge::judge(evidence_);
    if (!is_screen && (!judgement_.leads.empty() || !judgement_.culprits.empty()))
      trace_first_runs();
    while (rounds_ + rounds_for_experiments() < last_round_ && (follow_leads() || screen_further()))
      judgement_ = judge::judge(evidence_);
    if (work_.can_experiment) experiment();
    if (work_.can_experiment && evidence_.rules.least_share > 0) try_for_the_ceiling();
  }

 private:
  bool run(const Trials& trials) {
    if (trials.empty() || rounds_ >= last_round_) return false;
    ++rounds_;
    work_.run(trials);
    return true;
  }

  /// With --suspects, a few of the other flows stay, to set the standard.
  Trials of_the_suspects(Trials trials) const {
    if (work_.is_suspect.empty()) return trials;
    const auto suspects_in = [&](const Trial& trial) {
      return (work_.is_suspect[trial.flow.from] ? 1 : 0) +
             (work_.is_suspect[trial.flow.to] ? 1 : 0);
    };
    const auto own = static_cast<size_t>(
        std::stable_partition(trials.begin(), trials.end(), suspects_in) - trials.begin());
    for (Trial& trial : std::span(trials).subspan(own)) trial.purpose = Purpose::control;
    trials.resize(own == 0 ? 0 : std::min(trials.size(), own + std::max(own, kFewestControls)));
    return trials;
  }

  void run_pattern() {
    const RailRounds schedule(work_.options.pattern, work_.rails, work_.options.at_once);
    for (uint32_t round = 0; round < schedule.rounds() && rounds_ < last_round_; ++round) {
      Trials trials;
      for (const Flow flow : schedule.round(round)) {
        trials.push_back(planner_.trial_of(flow, Purpose::first));
        trials.back().is_loaded = schedule.flows_share_ends() && !work_.runs_alone;
      }
      run(of_the_suspects(std::move(trials)));
    }
  }

  /// Without labels of their own, flows with the same ends would only repeat each other.
  Trials untried_among(Trials trials) {
    std::erase_if(trials, [&](const Trial& trial) {
      return work_.label && !screened_.insert(trial.flow).second;
    });
    return of_the_suspects(std::move(trials));
  }

  void screen() {
    constexpr uint32_t kFewestAcross = 4;
    constexpr uint32_t kMostAcrossIfTraced = 8;
    constexpr uint32_t kMostAcross = 12;
    for (const uint32_t turn : {0U, 1U}) run(untried_among(planner_.within_leaves(turn)));
    const bool loads_leaves = evidence_.rules.are_bulk && work_.can_experiment &&
                              work_.is_suspect.empty() && !planner_.pods().empty();
    size_t flows = 0;
    size_t traced = 0;
    size_t hidden = 0;
    for (uint32_t turn = 0; turn < kMostAcross - (loads_leaves ? 2 : 0); ++turn) {
      // Where the cores hide their links, only flows that avoid them can try the leaves' closely.
      const bool stays_in_pods = 2 * hidden > flows && turn >= 2 && turn % 3 != 1;
      Trials trials =
          untried_among(planner_.across_leaves(turn, Purpose::first, is_any, stays_in_pods));
      const bool has_more =
          planner_.steer(trials, turn < 2 ? RoundPlanner::Aim::spread : RoundPlanner::Aim::cover);
      planner_.trace(trials);
      for (const Trial& trial : turn < 2 ? trials : Trials()) {
        const std::vector<fabric::Link> links = evidence_.links_of(trial);
        ++flows;
        traced += !links.empty() && std::ranges::all_of(links, &fabric::Link::is_seen) ? 1 : 0;
        hidden += !links.empty() && judge::is_hidden_between_pods(links) ? 1 : 0;
      }
      run(trials);
      if (2 * traced > flows && 2 * hidden <= flows &&
          turn + 1 >= (has_more ? kMostAcrossIfTraced : kFewestAcross))
        break;
    }
    lacks_traces_ = 2 * traced <= flows && work_.is_suspect.empty();
    if (loads_leaves) load_leaves();
  }

  /// A whole leaf's load on a link that is far too slow would only fill its queues for seconds.
  std::set<uint32_t> leaves_to_spare() {
    constexpr double kFarTooSlow = 3;
    const auto is_far_too_slow = [](const Leads::Rerun& rerun) {
      return rerun.urgency >= kFarTooSlow;
    };
    judgement_ = judge::judge(evidence_);
    if (std::ranges::any_of(judgement_.leads.reruns, is_far_too_slow) && follow_leads())
      judgement_ = judge::judge(evidence_);
    std::set<uint32_t> leaves;
    for (const Leads::Rerun& rerun : judgement_.leads.reruns) {
      if (rerun.is_sure && is_far_too_slow(rerun))
        leaves.insert({layout_.map.leaf_of(rerun.flow.from), layout_.map.leaf_of(rerun.flow.to)});
    }
    for (const Culprit& culprit : judgement_.culprits) {
      for (const fabric::Link& link : culprit.links) leaves.insert(link.zone);
    }
    return leaves;
  }

  void load_leaves() {
    const std::set<uint32_t> spared = leaves_to_spare();
    // Pods of an odd number of leaves take three turns for what others do in two.
    const uint32_t turns = rounds_ <= kMostScreenRounds / 3 ? 6 : 4;
    for (uint32_t turn = 0; turn < turns && !lacks_traces_ && !work_.label; ++turn) {
      Trials trials = planner_.leaf_against_leaf(turn, Purpose::crowd, spared);
      planner_.steer(trials, RoundPlanner::Aim::crowd);
      planner_.trace(trials);
      run(trials);
    }
    for (uint32_t turn = 0; turn < 3; ++turn)
      run(planner_.leaf_against_leaf(turn, Purpose::leaf_load, spared));
  }

  /// Where flows collide and cannot be steered, only more of them cover the paths.
  bool screen_further() {
    constexpr uint32_t kRoundsToConfirm = 4;
    return lacks_traces_ && rounds_ + kRoundsToConfirm < last_round_ &&
           std::ranges::count(judgement_.has_collided, true) > 0 &&
           run(untried_among(planner_.across_leaves(rounds_, Purpose::first, is_any)));
  }

  uint32_t rounds_for_experiments() const {
    const auto is_a_slow_end = [](const Culprit& one) {
      return one.symptom == judge::Symptom::slowness && one.is_an_end();
    };
    const uint32_t rounds =
        (std::ranges::count(judgement_.culprits, judge::Symptom::failure, &Culprit::symptom) > 0
             ? 2
             : 0) +
        (std::ranges::any_of(judgement_.culprits, is_a_slow_end) ? 2 : 0);
    return work_.can_experiment ? rounds : 0;
  }

  static bool is_any(uint32_t /*endpoint*/) { return true; }

  // Switches limit their answers, so the bad flows go first and the good ones only fill up.
  void trace_first_runs() {
    Trials trials(judgement_.leads.reruns.begin(), judgement_.leads.reruns.end());
    for (const Culprit& culprit : judgement_.culprits)
      trials.insert(trials.end(), culprit.bad_flows.begin(), culprit.bad_flows.end());
    trials.insert(trials.end(), evidence_.runs.begin(), evidence_.runs.end());
    std::vector<size_t> traces(layout_.endpoints());
    std::set<std::pair<Flow, uint32_t>> seen;
    std::erase_if(trials, [&](const Trial& trial) {
      return !seen.emplace(trial.flow, trial.label).second ||
             std::max(++traces[trial.flow.from], ++traces[trial.flow.to]) > kMostTracesOfAPort;
    });
    planner_.trace(trials);
    judgement_ = judge::judge(evidence_);
  }

  /// The flows keep their labels once. With new ones, those that collided by chance part.
  bool run_loaded_rounds_again() {
    if (judgement_.leads.loaded_rounds.empty() || replays_ == kMostTriesOfALoad) return false;
    Trials trials;
    for (const judge::Observation& run : evidence_.runs) {
      if (run.round != *judgement_.leads.loaded_rounds.begin() || run.failed) continue;
      trials.push_back(planner_.trial_of(run.flow, Purpose::again));
      trials.back().is_loaded = true;
      if (replays_ == 0) trials.back().label = run.label;
    }
    ++replays_;
    return run(trials);
  }

  /// Gives each port a sound partner, as near to it as there is one.
  void pair_ports(std::vector<Leads::Port> ports, Purpose purpose, LaterRound& round) {
    std::ranges::stable_sort(ports, {}, &Leads::Port::tries);
    std::vector<uint32_t> order;
    for (const std::vector<uint32_t>& rail : planner_.rails())
      order.insert(order.end(), rail.begin(), rail.end());
    std::vector<size_t> place_of(layout_.endpoints());
    for (size_t place = 0; place < order.size(); ++place) place_of[order[place]] = place;
    std::vector<bool> has_failed(layout_.endpoints());
    for (const Leads::Port& port : ports) has_failed[port.endpoint] = port.has_failed;
    for (const Leads::Port& port : ports) {
      // Ports that are cut off together may reach each other.
      const bool meets_its_like = port.has_failed && rounds_ % 2 == 0;
      size_t to_pass_over = port.tries % 3;
      std::optional<Flow> chosen;
      int best = 0;
      for (size_t step = 2; step < 2 * order.size() && round.is_free(port.endpoint); ++step) {
        const size_t place = place_of[port.endpoint] + (step % 2 == 0 ? step / 2 : -(step / 2));
        if (place >= order.size()) continue;
        const uint32_t other = order[place];
        const Flow flow = port.as_client ? Flow{port.endpoint, other} : Flow{other, port.endpoint};
        const bool is_fit = judgement_.leads.is_sound[port.as_client ? 1 : 0][other] ||
                            (meets_its_like && has_failed[other]);
        if (!is_fit || !round.is_free(other) ||
            layout_.rail_of[other] != layout_.rail_of[port.endpoint] || !round.has_room_for(flow))
          continue;
        // Another host on its own leaf is best, and each try takes the next of those.
        const bool is_near = layout_.map.distance(flow) == fabric::Distance::in_leaf;
        const int merit = layout_.is_inside_a_host(flow) ? 1 : is_near ? 3 : 2;
        if (merit > best || merit == 3) chosen = flow;
        best = std::max(best, merit);
        if (merit == 3
                ? to_pass_over-- == 0
                : best > 1 && step > 2 * layout_.map.ports_on(layout_.map.leaf_of(port.endpoint)))
          break;
      }
      if (chosen) round.add(planner_.trial_of(*chosen, purpose));
    }
  }

  void load_again(const Leads& leads, LaterRound& round) {
    const auto is_sound = [&](uint32_t endpoint) {
      return leads.is_sound[0][endpoint] || leads.is_sound[1][endpoint];
    };
    std::set<Flow> met;
    for (const judge::Observation& run : evidence_.runs) {
      if (run.purpose != Purpose::leaf_load) continue;
      const auto [from, to] = evidence_.ways_of(run.flow).front();
      met.insert({layout_.map.leaf_of(from), layout_.map.leaf_of(to)});
    }
    std::set<uint32_t> loaded;
    const auto pods = planner_.pods();
    for (const auto& [leaf, sends] : leads.leaves) {
      if (!pods.contains(layout_.map.pod_of(leaf))) continue;
      std::vector<uint32_t> partners = pods.at(layout_.map.pod_of(leaf));
      std::erase_if(partners, [&, leaf = leaf](uint32_t other) {
        return other == leaf || loaded.contains(other);
      });
      if (loaded.contains(leaf) || partners.empty()) continue;
      std::ranges::stable_sort(
          partners, std::greater(), [&, leaf = leaf, sends = sends](uint32_t other) {
            const bool has_met = met.contains(sends ? Flow{leaf, other} : Flow{other, leaf});
            return std::pair(!has_met, judgement_.capacities[other][sends ? 1 : 0]);
          });
      const uint32_t partner = partners[planner_.random() % ((partners.size() + 1) / 2)];
      const Trials load = planner_.load_between(sends ? leaf : partner, sends ? partner : leaf,
                                                Purpose::leaf_load, is_sound);
      if (round.add_load(load)) loaded.insert({leaf, partner});
    }
    for (const Trials& crowd : leads.crowds) round.add_load(crowd);
  }

  /// Flows that did well show the noise. Where paths are known, new ones also try the links.
  void add_controls(Purpose purpose, LaterRound& round) {
    Leads& leads = judgement_.leads;
    const size_t size = round.trials.size() + std::max(round.trials.size(), kFewestControls);
    if (!leads.open_links.empty() && purpose == Purpose::again) {
      Trials fresh = planner_.across_leaves(rounds_, purpose, [&](uint32_t endpoint) {
        return round.is_free(endpoint) && leads.is_sound[0][endpoint] &&
               leads.is_sound[1][endpoint];
      });
      planner_.steer(fresh, RoundPlanner::Aim::spread, round.trials, leads.open_links);
      for (const Trial& trial : fresh) {
        const auto is_open = [&](const fabric::Link& link) {
          return leads.open_links.contains(link.id);
        };
        if (std::ranges::any_of(evidence_.links_of(trial), is_open)) round.add_apart(trial, true);
      }
    }
    std::ranges::shuffle(leads.controls, planner_.random);
    // Flows inside a leaf cannot collide.
    if (purpose != Purpose::again) {
      std::ranges::stable_sort(
          leads.controls, {}, [&](const Trial& trial) { return layout_.map.distance(trial.flow); });
    }
    for (const Trial& control : leads.controls) {
      if (round.trials.size() >= size) break;
      if (round.may_meet_a_suspect(control)) continue;
      const uint32_t own = control.flow.from;
      round.add(
          {purpose == Purpose::loopback ? Flow{own, own} : control.flow, control.label, purpose});
    }
  }

  /// False if there is nothing to run.
  bool follow_leads() {
    if (run_loaded_rounds_again()) return true;
    Leads& leads = judgement_.leads;
    if (++follow_ups_ > kMostTriesOfALoad)
      std::erase_if(leads.reruns, std::mem_fn(&Trial::is_loaded));
    if (open_rounds_ == kMostTriesOfALoad) leads.open_links.clear();
    open_rounds_ += leads.open_links.empty() ? 0 : 1;
    const bool lacks_standard = owed_controls_ > 0 && evidence_.runs[0].is_loaded;
    if (leads.empty() && !lacks_standard) return false;
    LaterRound round(work_);
    if (owed_controls_ == 0) {
      std::ranges::shuffle(leads.reruns, planner_.random);
      std::ranges::stable_sort(leads.reruns, std::greater(), &Leads::Rerun::urgency);
      const auto add_reruns = [&](bool are_sure) {
        for (const Leads::Rerun& rerun : leads.reruns) {
          if (rerun.is_sure == are_sure)
            round.add_apart({rerun.flow, rerun.label, rerun.purpose},
                            rerun.tries > 0 || are_sure || rerun.urgency > 5);
        }
      };
      if (!work_.runs_alone) pair_ports(leads.ports, Purpose::again, round);
      add_reruns(true);
      load_again(leads, round);
      add_reruns(false);
      if (round.trials.empty() && leads.open_links.empty()) return false;
    }
    const size_t suspects = round.trials.size();
    if (suspects == 0 || std::ranges::any_of(round.trials, &Trial::is_later))
      add_controls(Purpose::again, round);
    // Where there is no room for controls, they take turns with the suspects, in as much company.
    for (const Leads::Rerun& rerun : leads.reruns) {
      if (owed_controls_ > 0 && round.trials.size() < last_suspects_ && evidence_.rules.share_links)
        round.add({rerun.flow, rerun.label, rerun.purpose});
    }
    if (suspects > 0) last_suspects_ = suspects;
    const bool lacks_controls = round.trials.size() == suspects && suspects > 0 &&
                                suspects < kFewestControls && !leads.controls.empty() &&
                                std::ranges::all_of(round.trials, &Trial::is_later);
    owed_controls_ = lacks_controls ? 2 : std::max(owed_controls_, 1U) - 1;
    planner_.trace(round.trials);
    return run(round.trials) || rounds_ < last_round_;
  }

  bool try_with(Purpose purpose) {
    LaterRound round(work_);
    std::vector<Leads::Port> ports;
    for (const Culprit& culprit : judgement_.culprits) {
      const judge::Observation& example = culprit.bad_flows.front();
      if (purpose == Purpose::small_packets && culprit.symptom == judge::Symptom::failure &&
          !example.is_cut)
        round.add({example.flow, example.label, purpose});
      if (!culprit.is_an_end() || culprit.symptom != judge::Symptom::slowness ||
          !evidence_.rules.are_bulk)
        continue;
      const bool is_client = layout_.host_of[example.flow.from] == layout_.host_of[culprit.first];
      const uint32_t port = is_client ? example.flow.from : example.flow.to;
      if (purpose == Purpose::loopback) round.add({{port, port}, example.label, purpose});
      if (purpose == Purpose::more_qps) ports.push_back({port, is_client});
    }
    pair_ports(ports, purpose, round);
    const size_t suspects = round.trials.size();
    if (suspects == 0 || purpose == Purpose::small_packets) return run(round.trials);
    add_controls(purpose, round);
    return 3 * round.trials.size() >= 4 * suspects && round.trials.size() > suspects &&
           run(round.trials);
  }

  void experiment() {
    if (try_with(Purpose::small_packets)) {
      // A path may have come back meanwhile, so the size must decide both ways.
      Trials again;
      for (const judge::Observation& run : evidence_.runs) {
        if (run.purpose == Purpose::small_packets && !run.failed)
          again.push_back({run.flow, run.label, Purpose::again});
      }
      run(again);
    }
    if (try_with(Purpose::more_qps)) {
      judgement_ = judge::judge(evidence_);
      if (std::ranges::any_of(judgement_.culprits, &Culprit::kept_up_with_more_qps))
        try_with(Purpose::more_qps);
    }
    try_with(Purpose::loopback);
  }

  /// Each port in each role with more QPs, and with the neighbours on both of its sides.
  void try_for_the_ceiling() {
    constexpr uint32_t kTurns = 3;
    last_round_ = rounds_ + 2 * kTurns;
    for (uint32_t turn = 0; turn < 2 * kTurns; ++turn) {
      std::set<std::pair<uint32_t, bool>> under;
      for (const Leads::Port& port : judge::judge(evidence_).under_ceiling)
        under.emplace(port.endpoint, port.as_client);
      if (under.empty()) return;
      Trials trials;
      for (Trial trial : planner_.within_leaves(turn % kTurns)) {
        if (turn >= kTurns) std::swap(trial.flow.from, trial.flow.to);
        trial.purpose = Purpose::more_qps;
        if (under.contains({trial.flow.from, true}) || under.contains({trial.flow.to, false}))
          trials.push_back(trial);
      }
      run(trials);
    }
  }

  const Fieldwork& work_;
  const judge::Evidence& evidence_;
  const judge::Layout& layout_;
  RoundPlanner planner_;
  judge::Judgement judgement_;
  std::set<Flow> screened_;
  bool lacks_traces_ = false;
  uint32_t rounds_ = 0;
  uint32_t last_round_ = 0;
  uint32_t follow_ups_ = 0;
  uint32_t replays_ = 0;
  uint32_t open_rounds_ = 0;
  uint32_t owed_controls_ = 0;
  size_t last_suspects_ = 0;
};

}  // namespace

void inquire(const Fieldwork& work) { Inquiry(work).conduct(); }

}  // namespace rdmascope
