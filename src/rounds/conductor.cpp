#include "rounds/conductor.h"

#include "judge/screen.h"
#include "rounds/schedule.h"

namespace rdmascope {
namespace {

/// Reports hold histograms, so only this many are asked for at a time.
constexpr size_t kReportsInFlight = 32;

bool lacks_an_end(const Course& course, Flow flow) {
  const Agents& agents = *course.agents;
  return agents[course.agent_of[flow.from]].absence || agents[course.agent_of[flow.to]].absence;
}

class Conductor {
 public:
  Conductor(Cluster& cluster, Tally& tally, Duration timeout, Progress& progress)
      : cluster_(cluster),
        course_(cluster.course()),
        tally_(tally),
        timeout_(timeout),
        progress_(progress) {}

  void run() {
    if (course_.options.pattern == Pattern::screen) return run_screen();
    const RailRounds schedule(course_.options.pattern, rails_in_order(), course_.options.at_once);
    const uint32_t rounds =
        std::min(schedule.rounds(), course_.options.rounds.value_or(UINT32_MAX));
    if (!course_.is_of_ports) progress_.begin("mesh rounds", rounds);
    for (uint32_t round = 0; round < rounds; ++round) run_round(schedule.round(round));
    cluster_.end_first_runs(tally_);
    // One disturbed run must not put the blame on a sound host.
    rerun_suspects(schedule, rounds, course_.is_of_ports,
                   tally_.begin_reruns(course_.layout, course_.options.slow_factor),
                   [&](const std::vector<Flow>& flows) {
                     progress_.begin("running the slow flows again");
                     run_round(flows);
                   });
  }

 private:
  /// The flows of a round, by the agent that is their client.
  using FlowsByClient = std::map<uint32_t, std::vector<Flow>>;

  Agents& agents() const { return *course_.agents; }

  // Patterns pair neighbours, so ports of one host that cannot reach each other are set apart.
  std::vector<std::vector<uint32_t>> rails_in_order() const {
    std::vector<std::vector<uint32_t>> rails = course_.rails.rails;
    for (std::vector<uint32_t>& rail : rails) {
      const auto are_apart = [&](uint32_t one, uint32_t next) {
        return !cluster_.can_carry({one, next});
      };
      if (std::ranges::adjacent_find(rail, are_apart) == rail.end()) continue;
      std::map<uint32_t, uint32_t> on_host;
      std::map<uint32_t, uint32_t> place_of;
      for (const uint32_t endpoint : rail)
        place_of[endpoint] = on_host[course_.layout.host_of[endpoint]]++;
      std::ranges::stable_sort(rail, {}, [&](uint32_t endpoint) { return place_of[endpoint]; });
    }
    return rails;
  }

  void run_screen() {
    judge::Screen screen(rails_in_order(), course_.layout, course_.options.slow_factor);
    progress_.begin("mesh rounds");
    for (uint32_t round = 0; round < course_.options.rounds.value_or(UINT32_MAX); ++round) {
      const std::vector<Flow> flows = screen.next_round(tally_.first_runs);
      if (flows.empty()) break;
      run_round(flows);
    }
    cluster_.end_first_runs(tally_);
  }

  void run_round(std::vector<Flow> flows) {
    if (course_.run_here) return tally_.add_report(flows, {{{}}, course_.run_here()}, false);
    while (!flows.empty()) {
      agents().notice_losses();
      flows = try_round(assign(flows));
      if (!failed_.empty()) cluster_.recheck(std::exchange(failed_, {}));
    }
    if (!course_.is_of_ports) progress_.advance();
  }

  FlowsByClient assign(const std::vector<Flow>& flows) {
    FlowsByClient assigned;
    for (const Flow flow : flows) {
      if (!cluster_.can_carry(flow)) {
        tally_.has_left_flows_out = true;
      } else if (!lacks_an_end(course_, flow) && course_.rails.is_cut(flow)) {
        tally_.add_unstarted(flow, cluster_.fault_of(flow));
      } else if (lacks_an_end(course_, flow) || broken_.is_bound_to_fail(flow)) {
        tally_.skipped += tally_.is_rerunning() ? 0 : 1;
      } else {
        assigned[course_.agent_of[flow.from]].push_back(flow);
      }
    }
    return assigned;
  }

  // Gives the flows that it has called off.
  std::vector<Flow> try_round(FlowsByClient assigned) {
    if (assigned.empty()) return {};
    Duration start_spread{};
    bool is_called_off = false;
    const Finally end_round([&] {
      if (is_called_off) return;
      tally_.end_round(start_spread);
      broken_.end_round();
    });
    try {
      const Deadline long_wait = Deadline::after(timeout_ / 2);
      const std::map<Flow, Fault> faults = set_up(assigned);
      // If packets vanish, the flows that are ready would only wait out a second timeout.
      is_called_off = !faults.empty() && long_wait.expired() && course_.rails.probe_wait > 0ns;
      start_spread = start(assigned, is_called_off);
      if (!is_called_off) {
        collect(assigned);
        return {};
      }
      std::vector<Flow> left;
      for (const auto& [client, flows] : assigned)
        std::ranges::copy_if(flows, std::back_inserter(left),
                             [&](Flow flow) { return !faults.contains(flow); });
      for (const auto& [flow, fault] : faults) {
        tally_.add_unstarted(flow, fault);
        failed_.push_back(flow);
      }
      return left;
    } catch (const Error&) {
      collect_after_abort(assigned);
      throw;
    }
  }

  // Gives the faults of the flows that did not get ready.
  std::map<Flow, Fault> set_up(const FlowsByClient& assigned) {
    for (const auto& [client, flows] : assigned) {
      agent::PrepareRound round;
      for (const Flow flow : flows)
        round.flows.push_back(cluster_.order_for(flow, tally_.is_rerunning()));
      agents().send(client, round);
    }
    std::map<Flow, Fault> faults;
    for (const auto& entry : assigned) {
      agents().await<agent::RoundReady>(entry.first, [&](const agent::RoundReady& ready) {
        for (const auto& [place, fault] : ready.failures)
          faults.emplace(entry.second.at(place), fault);
      });
    }
    return faults;
  }

  // Gives the time within which all flows have started.
  Duration start(const FlowsByClient& assigned, bool is_called_off) {
    Duration spread{};
    const auto first_go = std::chrono::steady_clock::now();
    for (const auto& [client, flows] : assigned)
      agents().send(client, agent::StartRound{is_called_off});
    for (const auto& [client, flows] : assigned) {
      agents().await<agent::RoundStarted>(client, [&](agent::RoundStarted /*answer*/) {
        spread = std::chrono::steady_clock::now() - first_go;
      });
    }
    return spread;
  }

  // Leaves in `assigned` those that it has not heard of.
  void collect(FlowsByClient& assigned) {
    auto unasked = assigned.begin();
    for (size_t in_flight = 0; !assigned.empty(); --in_flight, assigned.erase(assigned.begin())) {
      for (; unasked != assigned.end() && in_flight < kReportsInFlight; ++unasked, ++in_flight)
        agents().send(unasked->first, agent::CollectRound());
      const std::vector<Flow>& flows = assigned.begin()->second;
      const auto take = [&](agent::RoundReport report) {
        wire::require_length(report.flows, flows.size());
        for (size_t index = 0; index < flows.size(); ++index) {
          const bool has_failed = report.flows[index].fault && !report.flows[index].fell_short;
          if (has_failed) failed_.push_back(flows[index]);
          if (!tally_.is_rerunning()) broken_.note(flows[index], has_failed);
        }
        tally_.add_report(flows, std::move(report), false);
      };
      if (!agents().await<agent::RoundReport>(assigned.begin()->first, take))
        tally_.add_missing_report(flows);
    }
  }

  void collect_after_abort(const FlowsByClient& assigned) {
    agents().notice_losses();
    for (const auto& [client, flows] : assigned) agents()[client].channel->abort_run();
    const Deadline deadline = Deadline::after(course_.time_to_report);
    for (const auto& [client, flows] : assigned) {
      try {
        auto report = agents()[client].channel->skip_to<agent::RoundReport>(deadline);
        report ? tally_.add_report(flows, std::move(*report), true) : tally_.add_missing_report({});
      } catch (const std::exception&) {
        tally_.add_missing_report({});  // The signal has reached it too.
      }
    }
  }

  Cluster& cluster_;
  const Course& course_;
  Tally& tally_;
  Duration timeout_;
  Progress& progress_;
  BrokenEndpoints broken_{course_.layout.host_of};
  /// Those of the last round that ran, and failed.
  std::vector<Flow> failed_;
};

judge::Judgement judge_flows(const Course& course, Tally& tally) {
  const double slow_factor = course.options.slow_factor;
  judge::Judgement judgement =
      course.options.pattern == Pattern::screen
          ? judge::judge_screen(tally.first_runs, course.layout, slow_factor)
          : tally.begin_reruns(course.layout, slow_factor).judgement();
  std::erase_if(judgement.culprits, [&](const judge::Culprit& slow) {
    const auto disturbed =
        std::ranges::count_if(slow.bad_flows, std::bind_front(&Tally::was_disturbed, &tally));
    const bool is_excused = 2 * disturbed >= std::ssize(slow.bad_flows);
    if (is_excused) judgement.undecided += slow.bad_flows.size();
    return is_excused;
  });

  // A lost agent explains its own failures. What a port did before it died speaks for nobody.
  std::vector<judge::Observation> runs = tally.first_runs;
  std::erase_if(runs, [&](const judge::Observation& run) {
    return run.failed ? lacks_an_end(course, run.flow)
                      : course.rails.has_died(run.flow.from) || course.rails.has_died(run.flow.to);
  });
  const std::vector<judge::Culprit> broken = judge::find_broken(runs, course.layout);
  judgement.culprits.insert(judgement.culprits.begin(), broken.begin(), broken.end());
  return judgement;
}

}  // namespace

RunResult conduct(Cluster& cluster, const Benchmark& benchmark, const Json& point,
                  Progress& progress, const Interrupt& interrupt) {
  const Course& course = cluster.course();
  Tally tally(benchmark, course.expectations, course.is_of_ports);
  try {
    cluster.begin(point);
    Stop{interrupt}.check();
    Conductor(cluster, tally, timeout_of(point), progress).run();
  } catch (const std::exception&) {
    tally.failure = current_fault();
  }
  tally.judgement = judge_flows(course, tally);
  return cluster.conclude(tally);
}

}  // namespace rdmascope
