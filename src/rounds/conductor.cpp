#include "rounds/conductor.h"

#include "rounds/inquiry.h"
#include "rounds/schedule.h"

namespace rdmascope {
namespace {

/// Reports hold histograms, so only this many are asked for at a time.
constexpr size_t kReportsInFlight = 32;

bool lacks_an_end(const Course& course, Flow flow) {
  const Agents& agents = *course.agents;
  return agents[course.agent_of[flow.from]].absence || agents[course.agent_of[flow.to]].absence;
}

// A lost agent explains its own failures. What a port did before it died speaks for nobody.
void void_what_shows_nothing(const Course& course, judge::Evidence& evidence) {
  for (judge::Observation& run : evidence.runs) {
    run.is_void = run.failed
                      ? lacks_an_end(course, run.flow)
                      : course.rails.has_died(run.flow.from) || course.rails.has_died(run.flow.to);
  }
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
    const bool is_screen = course_.options.pattern == Pattern::screen;
    Fieldwork work{tally_.evidence, course_.options,     rails_in_order(),      course_.is_suspect,
                   course_.label,   course_.is_of_ports, course_.can_experiment};
    work.can_run = [&](Flow flow) {
      return cluster_.can_carry(flow) && !lacks_an_end(course_, flow) && !is_cut(flow);
    };
    work.run = std::bind_front(&Conductor::run_round, this);
    if (course_.can_trace) work.trace = std::bind_front(&Cluster::trace, &cluster_);
    work.end_first_runs = [&] { cluster_.end_first_runs(tally_); };
    if (!course_.is_of_ports) {
      const uint32_t rounds =
          is_screen
              ? 0
              : RailRounds(course_.options.pattern, work.rails, course_.options.at_once).rounds();
      progress_.begin("mesh rounds", std::min(rounds, course_.options.rounds.value_or(UINT32_MAX)));
    }
    inquire(work);
  }

 private:
  /// The flows of a round, by the agent that is their client.
  using FlowsByClient = std::map<uint32_t, Trials>;

  // A probe has one path, and flows with labels have many.
  bool is_cut(Flow flow) const {
    // A probe is quick to fail, and finds out why.
    if (course_.rules.are_probes) return false;
    const Rails& rails = course_.rails;
    return course_.label ? rails.is_cut(flow)
                         : rails.island_of[flow.from] != rails.island_of[flow.to];
  }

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

  void run_round(Trials flows) {
    if (course_.run_here) return tally_.add_report(flows, {{{}}, course_.run_here()}, false);
    if (flows.front().is_later() && !std::exchange(is_following_leads_, true))
      progress_.begin("running the bad flows again");
    while (!flows.empty()) {
      agents().notice_losses();
      flows = try_round(assign(flows));
      const std::vector<Flow> failed = std::exchange(failed_, {});
      if (!failed.empty() && !course_.rules.are_probes) cluster_.recheck(failed);
    }
    void_what_shows_nothing(course_, tally_.evidence);
    if (!course_.is_of_ports) progress_.advance();
  }

  FlowsByClient assign(const Trials& trials) {
    FlowsByClient assigned;
    for (const Trial& trial : trials) {
      const Flow flow = trial.flow;
      const bool is_first = trial.purpose == Purpose::first;
      if (!cluster_.can_carry(flow)) {
        tally_.has_left_flows_out = true;
      } else if (!lacks_an_end(course_, flow) && is_cut(flow)) {
        if (is_first) tally_.add_unstarted(trial, cluster_.fault_of(flow), true);
      } else if (lacks_an_end(course_, flow) ||
                 (!trial.is_later() && trial.purpose <= Purpose::leaf_load &&
                  broken_.is_bound_to_fail(flow))) {
        tally_.skipped += is_first ? 1 : 0;
      } else {
        assigned[course_.agent_of[flow.from]].push_back(trial);
      }
    }
    return assigned;
  }

  // Gives the flows that it has called off.
  Trials try_round(FlowsByClient assigned) {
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
      Trials left;
      for (const auto& [client, trials] : assigned) {
        for (const Trial& trial : trials) {
          const auto fault = faults.find(trial.flow);
          if (fault == faults.end()) {
            left.push_back(trial);
            continue;
          }
          tally_.add_unstarted(trial, fault->second, false);
          failed_.push_back(trial.flow);
        }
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
      for (const Trial& trial : flows) round.flows.push_back(cluster_.order_for(trial));
      agents().send(client, round);
    }
    std::map<Flow, Fault> faults;
    for (const auto& entry : assigned) {
      agents().await<agent::RoundReady>(entry.first, [&](const agent::RoundReady& ready) {
        for (const auto& [place, fault] : ready.failures)
          faults.emplace(entry.second.at(place).flow, fault);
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
      const Trials& flows = assigned.begin()->second;
      const auto take = [&](agent::RoundReport report) {
        wire::require_length(report.flows, flows.size());
        for (size_t index = 0; index < flows.size(); ++index) {
          const bool has_failed = report.flows[index].fault && !report.flows[index].fell_short;
          if (has_failed) failed_.push_back(flows[index].flow);
          if (flows[index].purpose == Purpose::first) broken_.note(flows[index].flow, has_failed);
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
  bool is_following_leads_ = false;
};

}  // namespace

RunResult conduct(Cluster& cluster, const Benchmark& benchmark, const Json& point,
                  Progress& progress, const Interrupt& interrupt) {
  const Course& course = cluster.course();
  Tally tally(benchmark, course.expectations, course.is_of_ports, course.layout);
  try {
    cluster.begin(point);
    tally.evidence.rules = course.rules;
    Stop{interrupt}.check();
    Conductor(cluster, tally, timeout_of(point), progress).run();
  } catch (const std::exception&) {
    tally.failure = current_fault();
  }
  void_what_shows_nothing(course, tally.evidence);
  tally.judgement = judge::judge(tally.evidence);
  return cluster.conclude(tally);
}

}  // namespace rdmascope
