#include <numeric>
#include <queue>

#include "judge/wording.h"
#include "rounds/inquiry.h"
#include "score.h"

namespace fabrics {
namespace {

using namespace rdmascope;
using fabric::hash_of;

/// In bytes a second, and in a flow.
constexpr double kPortRate = 50e9;
constexpr double kPackets = 2000;

/// A cable, and 0 for up or 1 for down.
using Hop = std::pair<uint32_t, uint32_t>;

/// One QP's data.
struct Stream {
  std::vector<const Way*> ways;
  double weight = 1;
  double rate = 0;
  bool has_collided = false;
};

/// Gives each the most that leaves a slower one no less, by their weights.
void share_fairly(std::vector<Stream>& streams, const std::set<const Way*>& uplinks) {
  struct Use {
    double left = 0;
    double weight = 0;
    std::vector<Stream*> streams;
  };
  std::unordered_map<const Way*, Use> uses;
  for (Stream& stream : streams) {
    for (const Way* way : stream.ways) {
      Use& use = uses[way];
      use = {way->rate, use.weight + stream.weight, std::move(use.streams)};
      use.streams.push_back(&stream);
    }
  }
  std::priority_queue<std::pair<double, const Way*>> fullest;
  for (const auto& [way, use] : uses) fullest.emplace(-use.left / use.weight, way);
  while (!fullest.empty()) {
    const auto [share, way] = fullest.top();
    fullest.pop();
    const Use& use = uses[way];
    if (use.weight < 1e-6) continue;
    if (use.left / use.weight > -share * (1 + 1e-9)) {
      fullest.emplace(-use.left / use.weight, way);
      continue;
    }
    for (Stream* stream : use.streams) {
      if (stream->rate > 0) continue;
      stream->rate = -share * stream->weight;
      stream->has_collided = use.streams.size() > 1 && uplinks.contains(way);
      for (const Way* its : stream->ways) {
        uses[its].left -= stream->rate;
        uses[its].weight -= stream->weight;
      }
    }
  }
}

class Simulation {
 public:
  explicit Simulation(const Fabric& fabric) : fabric_(fabric), random_(fabric.seed) {
    std::vector<Member> members(fabric.hosts.size());
    rails_.rails.resize(fabric.rails);
    for (uint32_t endpoint = 0; const Port& port : fabric.ports) {
      Member& member = members[port.host];
      member.facts.name = member.survey.machine = member.host = fabric.host_name(port.host);
      member.survey.offers.push_back({.port = fabric.device_name(port) + ":1"});
      rails_.rails[port.rail].push_back(endpoint++);
    }
    membership_.emplace(std::move(members), true);
    layout_ = judge::Layout(membership_->host_of);
    for (uint32_t endpoint = 0; const Port& port : fabric.ports)
      layout_.rail_of[endpoint++] = port.rail;
    layout_.map = fabric::Map(layout_.rail_of);
    if (fabric.has_topology) {
      const auto topology = fabric::Topology::parse(fabric.topology(), "the topology");
      for (uint32_t endpoint = 0; endpoint < layout_.endpoints(); ++endpoint) {
        layout_.map.place(endpoint,
                          topology.leaf_of(std::array{membership_->member_of(endpoint).host},
                                           membership_->offer_of(endpoint)),
                          topology);
      }
      layout_.map.settle();
    }
    for (const Cable& cable : fabric.cables) uplinks_.insert({cable.ways.data(), &cable.ways[1]});
  }

  Answer screen() {
    const bool has_labels = fabric_.kind != Fabric::Kind::infiniband;
    evidence_.rules = {
        .coarse_factor = 1.5,
        .share_links = true,
        .are_bulk = true,
        .direction = fabric_.reads ? result::Direction::to_client : result::Direction::to_server,
        .have_one_path = has_labels};
    Fieldwork work{.evidence = evidence_,
                   .options = {.pattern = result::Pattern::screen},
                   .rails = rails_.rails,
                   .can_experiment = true,
                   .can_run = [](Flow) { return true; },
                   .run = std::bind_front(&Simulation::run, this),
                   .end_first_runs = [] {}};
    if (!has_labels) work.label = 0;
    for (uint32_t endpoint = 0; const Port& port : fabric_.ports)
      layout_.nearness[endpoint++] = has_labels ? port.address : port.host;
    if (fabric_.kind == Fabric::Kind::routed)
      work.trace = std::bind_front(&Simulation::trace, this);
    inquire(work);
    const judge::Judgement judgement = judge::judge(evidence_);
    Answer answer{.rounds = rounds_};
    for (const judge::Culprit& culprit : judgement.culprits) {
      result::Finding& finding =
          answer.culprits.emplace_back(describe(culprit, *membership_, rails_, evidence_));
      finding.text = finding.fault.headline();
    }
    answer.has_passed = answer.culprits.empty() && judgement.undecided == 0 &&
                        std::ranges::none_of(evidence_.runs, [](const auto& run) {
                          return run.failed && run.is_plain();
                        });
    return answer;
  }

 private:
  /// The cable down from `upper` toward a leaf, if there is one.
  std::optional<uint32_t> way_down(uint32_t upper, uint32_t leaf) const {
    for (const uint32_t cable : fabric_.switches[leaf].uplinks) {
      if (fabric_.cables[cable].is_missing) continue;
      const uint32_t spine = fabric_.cables[cable].ends[1];
      if (spine == upper) return cable;
      if (fabric_.switches[upper].tier < 2) continue;
      for (const uint32_t higher : fabric_.switches[spine].uplinks) {
        if (fabric_.cables[higher].ends[1] == upper) return higher;
      }
    }
    return {};
  }

  /// Each switch hashes with a seed of its own. InfiniBand goes by the target alone.
  std::vector<Hop> path_of(Flow flow, uint32_t label) const {
    const uint32_t target = fabric_.ports[flow.to].leaf;
    const uint64_t packet = fabric_.kind == Fabric::Kind::infiniband
                                ? flow.to
                                : hash_of(hash_of(flow.from, flow.to), label);
    const Switch& last = fabric_.switches[target];
    std::vector<Hop> path;
    for (uint32_t at = fabric_.ports[flow.from].leaf; at != target;) {
      const Switch& own = fabric_.switches[at];
      const auto down = own.tier == 2 || (own.tier == 1 && own.pod == last.pod)
                            ? way_down(at, target)
                            : std::nullopt;
      for (uint64_t again = 0; !down; ++again) {
        const uint32_t host = fabric_.hosts[fabric_.ports[flow.to].host];
        const bool is_dealt = fabric_.deals_routes_out && again == 0;
        const size_t place = (!is_dealt       ? hash_of(hash_of(packet, at), again)
                              : own.tier == 0 ? host
                                              : host / fabric_.spines_in_a_pod) %
                             own.uplinks.size();
        if (own.tier == 0 && (fabric_.cables[own.uplinks[place]].is_missing ||
                              fabric_.cables[last.uplinks[place]].is_missing))
          continue;
        path.emplace_back(own.uplinks[place], 0);
        break;
      }
      if (down) path.emplace_back(*down, 1);
      at = fabric_.cables[path.back().first].ends[1 - path.back().second];
    }
    return path;
  }

  std::vector<const Way*> ways_of(Flow flow, uint32_t label) const {
    std::vector<const Way*> ways{fabric_.ports[flow.from].ways.data(),
                                 &fabric_.ports[flow.to].ways[1]};
    for (const auto& [cable, direction] : path_of(flow, label))
      ways.push_back(&fabric_.cables[cable].ways.at(direction));
    return ways;
  }

  bool is_dead(Flow flow, uint32_t label) const {
    return std::ranges::any_of(ways_of(flow, label), &Way::is_dead);
  }

  std::string answer_of(uint32_t number, const std::string& inbound, uint32_t asker) {
    const Switch& own = fabric_.switches[number];
    if (own.answer == Switch::Answer::none || uniform_(random_) < fabric_.unanswered) return "";
    if (own.answer == Switch::Answer::loopback) return own.loopback;
    const uint32_t home = fabric_.ports[asker].leaf;
    const bool is_below =
        number == home || own.tier == 2 || (own.tier == 1 && own.pod == fabric_.switches[home].pod);
    if (own.answer == Switch::Answer::link || is_below) return inbound;
    return fabric_.cables[own.uplinks[hash_of(asker, number) % own.uplinks.size()]].addresses[0];
  }

  void trace(const Trials& trials, bool with_first_hop) {
    for (const Trial& trial : trials) {
      const auto [from, to] = trial.flow;
      const Port& source = fabric_.ports[from];
      const std::vector<Hop> path = path_of(trial.flow, trial.label);
      // A probe counts the routers, or else other pairs do.
      const bool is_counted = !is_dead(trial.flow, 0) || !is_dead({to, from}, 0);
      if (from == to || (!is_counted && (with_first_hop || path.empty()))) continue;
      const bool is_bridged =
          path.empty() && fabric_.addressing == Fabric::Addressing::subnet_for_a_leaf;
      fabric::Hops hops(is_bridged ? 0 : path.size() + 1);
      bool gets_through = !source.ways[0].is_dead && !source.ways[1].is_dead;
      if (!hops.empty() && with_first_hop && gets_through)
        hops[0] = answer_of(source.leaf, address_text(fabric_.gateway_of(source)), from);
      for (size_t hop = 0; const auto& [number, direction] : path) {
        const Cable& cable = fabric_.cables[number];
        gets_through &= !cable.ways.at(direction).is_dead;
        // On the way up an answer goes back by the same cables, and later by any.
        gets_through &= direction == 1 || !cable.ways[1].is_dead || hop > 0;
        const bool comes_back =
            direction == 0 ? !cable.ways[1].is_dead : !is_dead({to, from}, trial.label + 1);
        if (gets_through && comes_back)
          hops[hop + 1] =
              answer_of(cable.ends.at(1 - direction), cable.addresses.at(1 - direction), from);
        ++hop;
      }
      layout_.map.add_trace(trial.flow, trial.label, hops);
    }
    layout_.map.settle();
  }

  void run(const Trials& trials) {
    std::vector<Stream> streams;
    std::vector<std::array<size_t, 2>> spans;
    const size_t first_run = evidence_.runs.size();
    for (const Trial& trial : trials) {
      judge::Observation& run = evidence_.runs.emplace_back(judge::Observation{trial, rounds_});
      const Flow data = evidence_.ways_of(trial.flow).front();
      const uint32_t qps = trial.purpose == Purpose::leaf_load  ? 8
                           : trial.purpose == Purpose::more_qps ? 4
                                                                : 1;
      const size_t first = streams.size();
      for (uint32_t qp = 0; qp < qps && data.from != data.to; ++qp) {
        streams.push_back({ways_of(data, trial.label + qp), 0.9 + 0.2 * uniform_(random_)});
        run.failed |= is_dead({data.to, data.from}, trial.label + qp) ||
                      std::ranges::any_of(streams.back().ways, [&](const Way* way) {
                        return way->is_dead || (way->drops_large_packets &&
                                                trial.purpose != Purpose::small_packets);
                      });
      }
      if (run.failed) streams.resize(first);
      spans.push_back({first, streams.size()});
    }
    share_fairly(streams, uplinks_);
    for (size_t index = 0; const auto& [first, end] : spans) {
      judge::Observation& run = evidence_.runs[first_run + index++];
      if (run.failed) continue;
      double rate = run.flow.from == run.flow.to ? fabric_.ports[run.flow.from].hosts_rate : 0;
      for (const Stream& stream : std::span(streams).subspan(first, end - first)) {
        double loss = stream.has_collided && stream.rate < 0.85 && !fabric_.is_lossless ? 0.002 : 0;
        for (const Way* way : stream.ways) loss += way->loss;
        if (loss > 0) run.losses += std::poisson_distribution<uint64_t>(loss * kPackets)(random_);
        rate += stream.rate / (1 + 10 * loss);
      }
      // Now and then a host holds a flow up.
      const double hold_up = uniform_(random_) < 0.005 ? 0.5 + uniform_(random_) / 2 : 1;
      run.figure = kPortRate * rate * hold_up * std::exp(fabric_.noise * normal_(random_));
      run.cost = 1 / run.figure;
      run.loss = static_cast<double>(run.losses) / kPackets;
    }
    ++rounds_;
  }

  const Fabric& fabric_;
  std::mt19937 random_;
  std::uniform_real_distribution<double> uniform_;
  std::normal_distribution<double> normal_;
  std::optional<Membership> membership_;
  Rails rails_;
  judge::Layout layout_;
  judge::Evidence evidence_{layout_};
  std::set<const Way*> uplinks_;
  uint32_t rounds_ = 0;
};

}  // namespace

Answer simulate(const Fabric& fabric) { return Simulation(fabric).screen(); }

}  // namespace fabrics
