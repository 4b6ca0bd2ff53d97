#include "fabric.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace fabrics {
namespace {

using Kind = Fabric::Kind;
using Part = Planted::Part;

constexpr uint32_t kTen = 10U << 24;

class Generator {
 public:
  Generator(Fabric& fabric, bool is_for_lab)
      : fabric_(fabric), is_for_lab_(is_for_lab), random_(fabric.seed) {}

  void choose_shape(uint32_t most_ports) {
    Fabric& f = fabric_;
    f.kind = chance(0.65)                 ? Kind::routed
             : is_for_lab_ || chance(0.7) ? Kind::bridged
                                          : Kind::infiniband;
    f.has_topology = f.kind == Kind::infiniband || chance(f.kind == Kind::routed ? 0.15 : 0.6);
    if (f.kind == Kind::routed)
      f.addressing = static_cast<Fabric::Addressing>(one_of({0, 0, 1, 1, 2}));
    f.reads = chance(0.15);
    if (is_for_lab_) {
      f.leaves_in_a_pod = one_of({2U, 3U, 3U, 4U});
      f.ports_on_a_leaf = f.leaves_in_a_pod == 2 ? one_of({3U, 4U}) : one_of({2U, 3U, 3U});
      f.rails = f.leaves_in_a_pod * f.ports_on_a_leaf == 6 && chance(0.6) ? 2 : 1;
      f.spines_in_a_pod = f.kind == Kind::routed ? one_of({2U, 2U, 3U}) : 1;
      f.uplink_rate = f.kind == Kind::routed ? one_of({1.0, 2.0, 4.0}) : one_of({2.0, 4.0});
      return;
    }
    f.is_lossless = f.kind == Kind::infiniband || chance(0.8);
    f.deals_routes_out = f.kind == Kind::infiniband && chance(0.6);
    f.noise = between(0.003, 0.015);
    f.unanswered = chance(0.25) ? 0.03 : 0;
    if (f.kind != Kind::routed && !f.has_topology) most_ports = std::min(most_ports, 256U);
    const double size =
        std::min<double>(most_ports, 12 * std::pow(1.3 * most_ports / 12, between(0, 1)));
    do {
      f.rails = one_of({1U, 1U, 2U, 4U, 8U, 8U});
      f.ports_on_a_leaf = one_of({4U, 4U, 8U, 16U, 32U});
    } while (2.0 * f.rails * f.ports_on_a_leaf > size);
    const auto leaves = static_cast<uint32_t>(size / f.rails / f.ports_on_a_leaf);
    f.pods = leaves > 32 || (leaves >= 8 && chance(0.4))
                 ? std::max(2U, leaves / one_of({4U, 8U, 16U}))
                 : 1;
    f.leaves_in_a_pod = leaves / f.pods;
    f.uplink_rate = one_of({1.0, 1.0, 2.0, 4.0});
    const double oversubscription = one_of({1.0, 1.0, 2.0, 3.0});
    f.spines_in_a_pod =
        std::max(2U, static_cast<uint32_t>(f.ports_on_a_leaf / f.uplink_rate / oversubscription));
  }

  void build() {
    Fabric& f = fabric_;
    using enum Switch::Answer;
    const Switch::Answer usual = one_of({link, link, link, loopback});
    for (Switch::Answer& answer : answers_)
      answer = chance(0.7) ? usual : one_of({link, loopback, way_back, none});
    // Nothing else could show such leaves.
    f.has_topology |= f.kind == Kind::routed && answers_[0] == none &&
                      f.addressing == Fabric::Addressing::scattered;
    f.hosts.resize(size_t{f.pods} * f.leaves_in_a_pod * f.ports_on_a_leaf);
    std::iota(f.hosts.begin(), f.hosts.end(), 0U);
    std::vector<uint32_t> scattered = f.hosts;
    std::ranges::shuffle(scattered, random_);
    if (chance(0.4)) std::ranges::shuffle(f.hosts, random_);
    std::vector<std::vector<uint32_t>> leaves(f.rails);
    for (uint32_t rail = 0; rail < f.rails; ++rail) leaves[rail] = build_rail(rail);
    for (uint32_t place = 0; place < f.hosts.size(); ++place) {
      const uint32_t host = f.hosts[place];
      for (uint32_t rail = 0; rail < f.rails; ++rail) {
        const uint32_t leaf = host / f.ports_on_a_leaf;
        const uint32_t slot = host % f.ports_on_a_leaf;
        const std::array offsets{leaf << 8 | (slot + 1), leaf << 8 | (2 * slot + 1),
                                 2 * scattered[host] + 1};
        f.ports.push_back(
            {place, rail, leaves[rail][leaf],
             kTen + ((rail + 1) << 20) + offsets.at(static_cast<size_t>(f.addressing))});
      }
    }
  }

  void plant() {
    const uint32_t count = one_of({0U, 0U, 1U, 1U, 1U, 1U, 1U, 2U, 2U, 3U});
    for (uint32_t tries = 0; fabric_.faults.size() < count && tries < 50; ++tries) {
      const Port& port = fabric_.ports[random_() % fabric_.ports.size()];
      if (spoilt_leaves_.contains(port.leaf) || spoilt_rails_.contains(port.rail) ||
          spoilt_hosts_.contains(port.host))
        continue;
      const size_t before = fabric_.faults.size();
      plant_near(port);
      if (fabric_.faults.size() == before) continue;
      spoilt_leaves_.insert(port.leaf);
      spoilt_hosts_.insert(port.host);
    }
  }

 private:
  double between(double least, double most) {
    return least + (most - least) * static_cast<double>(random_()) / 4294967296.0;
  }
  bool chance(double share) { return between(0, 1) < share; }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  uint32_t add_switch(uint32_t tier, uint32_t pod) {
    const auto number = static_cast<uint32_t>(fabric_.switches.size());
    const bool is_silent = tier > 0 && some_are_silent_ && chance(0.2);
    fabric_.switches.push_back(
        {fmt::format("{}{}", std::array{"leaf", "spine", "core"}.at(tier), number), tier, pod,
         is_silent ? Switch::Answer::none : answers_.at(tier),
         address_text(kTen + (255 << 16) + number + 1)});
    return number;
  }

  void connect(uint32_t lower, uint32_t upper) {
    const auto number = static_cast<uint32_t>(fabric_.cables.size());
    const uint32_t first = (172U << 24) + (16 << 16) + (has_31s_ ? 2 * number : 4 * number + 1);
    const Way way{fabric_.uplink_rate};
    fabric_.cables.push_back(
        {{lower, upper}, {address_text(first), address_text(first + 1)}, {way, way}});
    fabric_.switches[lower].uplinks.push_back(number);
    fabric_.switches[upper].downlinks.push_back(number);
  }

  /// Spine S of each pod goes to the cores of plane S.
  std::vector<uint32_t> build_rail(uint32_t rail) {
    Fabric& f = fabric_;
    std::vector<uint32_t> leaves;
    std::vector<std::vector<uint32_t>> planes(f.spines_in_a_pod);
    for (std::vector<uint32_t>& cores : planes) {
      while (f.pods > 1 && cores.size() < std::max(2U, f.leaves_in_a_pod / thinning_))
        cores.push_back(add_switch(2, rail * f.pods));
    }
    for (uint32_t pod = rail * f.pods; pod < (rail + 1) * f.pods; ++pod) {
      const size_t first = leaves.size();
      while (leaves.size() < first + f.leaves_in_a_pod) leaves.push_back(add_switch(0, pod));
      for (const std::vector<uint32_t>& cores : planes) {
        const uint32_t spine = add_switch(1, pod);
        for (size_t leaf = first; leaf < leaves.size(); ++leaf) connect(leaves[leaf], spine);
        for (const uint32_t core : cores) connect(spine, core);
      }
    }
    return leaves;
  }

  /// Gives how. A slow one gets `rate`.
  std::string spoil(std::array<Way, 2>& ways, const std::string& problem, double rate,
                    bool by_size) {
    const uint32_t which = problem == "broken" && by_size ? 2 : one_of({0U, 1U, 2U, 2U});
    const double loss =
        is_for_lab_ ? between(0.03, 0.06) : std::exp(between(std::log(0.002), std::log(0.05)));
    for (const uint32_t direction : {0U, 1U}) {
      if (which != direction && which != 2) continue;
      Way& way = ways.at(direction);
      if (problem == "slow") way.rate = rate;
      if (problem == "lossy") way.loss = loss;
      if (problem == "broken") (by_size ? way.drops_large_packets : way.is_dead) = true;
    }
    return fmt::format("{} {}", std::array{"up", "down", "both ways"}.at(which),
                       problem == "slow"    ? fmt::format("at {:.2f}", rate)
                       : problem == "lossy" ? fmt::format("by {:.3f}", loss)
                       : by_size            ? "for large packets"
                                            : "for all packets");
  }

  bool is_traced(uint32_t number) const {
    return fabric_.kind == Kind::routed && fabric_.switches[number].answer != Switch::Answer::none;
  }

  void plant_in_uplink(uint32_t leaf) {
    Fabric& f = fabric_;
    const auto uplink_of = [&](uint32_t lower) {
      return f.switches[lower].uplinks[random_() % f.switches[lower].uplinks.size()];
    };
    uint32_t number = uplink_of(leaf);
    if (f.pods > 1 && chance(0.3)) number = uplink_of(f.cables[number].ends[1]);
    Cable& cable = f.cables[number];
    const bool is_shown =
        f.kind == Kind::routed && std::ranges::all_of(f.switches, [](const Switch& one) {
          return one.answer == Switch::Answer::link || one.answer == Switch::Answer::loopback;
        });
    const std::string problem =
        one_of<const char*>({"slow", "slow", "slow", "lossy", "broken", "broken"});
    // Without traces, only what is far worse than a collision can be told from one.
    double rate = is_shown ? one_of({0.0625, 0.25, 0.5, 0.7, 0.9}) : one_of({0.0625, 0.125, 0.2});
    if (is_for_lab_) rate = std::max(rate, 0.2);
    if (is_shown && f.uplink_rate == 4 && f.ports_on_a_leaf >= 3 &&
        f.switches[cable.ends[0]].tier == 0 && chance(0.3))
      rate = 1.25;
    f.faults.push_back(
        {Part::uplink, number, problem, spoil(cable.ways, problem, rate, chance(0.5))});
  }

  void slow_down(Part part, uint32_t number, const auto& holds) {
    const double rate = one_of({0.5, 0.7, 0.8, 0.9});
    for (Port& port : fabric_.ports) {
      if (!holds(port)) continue;
      for (Way& way : port.ways) way.rate = rate;
      if (part == Part::host) port.hosts_rate = rate;
      spoilt_leaves_.insert(port.leaf);
    }
    fabric_.faults.push_back({part, number, "slow", fmt::format("at {:.2f}", rate)});
  }

  void plant_near(const Port& port) {
    Fabric& f = fabric_;
    const auto number = static_cast<uint32_t>(&port - f.ports.data());
    const Switch& leaf = f.switches[port.leaf];
    const bool knows_leaves = f.kind == Kind::routed || f.has_topology;
    const bool is_first = f.faults.empty();
    const uint32_t spine = f.cables[leaf.uplinks[random_() % leaf.uplinks.size()]].ends[1];
    const uint32_t choice = random_() % 20;
    if (choice < 6) {
      const std::string problem = one_of<const char*>({"slow", "slow", "slow", "lossy", "broken"});
      f.faults.push_back(
          {Part::port, number, problem,
           spoil(f.ports[number].ways, problem, one_of({0.25, 0.5, 0.7, 0.9, 0.9}), chance(0.5))});
    } else if (choice < 14) {
      // No host could tell two apart where there are only two leaves, or none is known.
      const bool has_room = knows_leaves && f.pods * f.leaves_in_a_pod > 2;
      if (rails_with_bad_uplinks_.insert(port.rail).second || has_room) plant_in_uplink(port.leaf);
    } else if (choice == 14 && f.rails > 1 && is_first) {
      slow_down(Part::host, port.host, [&](const Port& one) { return one.host == port.host; });
    } else if (choice == 15 && f.rails > 1 && is_first) {
      slow_down(Part::rail, port.rail, [&](const Port& one) { return one.rail == port.rail; });
    } else if (choice == 16 && knows_leaves && f.leaves_in_a_pod > 2 && f.ports_on_a_leaf > 2) {
      slow_down(Part::leaf, port.leaf, [&](const Port& one) { return one.leaf == port.leaf; });
    } else if (choice == 17 && is_traced(spine) && f.leaves_in_a_pod > 2 && is_first) {
      const std::string problem = one_of<const char*>({"slow", "slow", "lossy", "broken"});
      const Way way{problem == "slow" ? 0.25 : f.uplink_rate, problem == "lossy" ? 0.03 : 0,
                    problem == "broken"};
      for (const auto* cables : {&f.switches[spine].uplinks, &f.switches[spine].downlinks}) {
        for (const uint32_t cable : *cables) f.cables[cable].ways = {way, way};
      }
      f.faults.push_back({Part::spine, spine, problem});
      spoilt_rails_.insert(port.rail);
    } else if (choice > 17 && knows_leaves && f.leaves_in_a_pod > 2 && leaf.uplinks.size() > 1) {
      const size_t left =
          leaf.uplinks.size() - std::max<size_t>(1, leaf.uplinks.size() / one_of({2U, 4U}));
      const double usual = std::min<double>(f.ports_on_a_leaf, f.uplink_rate * f.spines_in_a_pod);
      const double noticeable = f.kind != Kind::infiniband ? 0.8 : f.deals_routes_out ? 0.5 : 0;
      if (f.uplink_rate * static_cast<double>(left) > noticeable * usual) return;
      for (size_t cable = left; cable < leaf.uplinks.size(); ++cable)
        f.cables[leaf.uplinks[cable]].is_missing = true;
      f.faults.push_back({Part::leaf, port.leaf, "slow", fmt::format("with {} uplinks", left)});
    }
  }

  Fabric& fabric_;
  bool is_for_lab_;
  std::mt19937 random_;
  bool has_31s_ = chance(0.5);
  bool some_are_silent_ = chance(0.1);
  uint32_t thinning_ = one_of({1U, 1U, 2U});
  /// By tier.
  std::array<Switch::Answer, 3> answers_{};
  /// No two faults share one, so that each can be told.
  std::set<uint32_t> spoilt_leaves_;
  std::set<uint32_t> spoilt_rails_;
  std::set<uint32_t> spoilt_hosts_;
  std::set<uint32_t> rails_with_bad_uplinks_;
};

}  // namespace

std::string address_text(uint32_t address) {
  return fmt::format("{}.{}.{}.{}", address >> 24, address >> 16 & 255, address >> 8 & 255,
                     address & 255);
}

Fabric::Fabric(uint32_t its_seed, uint32_t most_ports, bool is_for_lab) : seed(its_seed) {
  Generator generator(*this, is_for_lab);
  generator.choose_shape(most_ports);
  generator.build();
  generator.plant();
}

std::string Fabric::host_name(uint32_t host) const {
  return fmt::format("host{}", hosts[host] + 1);
}

std::string Fabric::device_name(const Port& port) const {
  return fmt::format("net{}_{}", port.rail + 1, host_name(port.host));
}

std::string Fabric::endpoint_name(const Port& port) const {
  return host_name(port.host) + (rails > 1 ? "/" + device_name(port) + ":1" : "");
}

uint32_t Fabric::gateway_of(const Port& port) const {
  return addressing == Addressing::subnet_for_a_leaf ? (port.address | 255) - 1 : port.address - 1;
}

std::string Fabric::topology() const {
  std::string text;
  if (!has_topology) return text;
  for (const Port& port : ports) {
    text += pods > 1 ? fmt::format("SwitchName={} Nodes={}/{}\n", switches[port.leaf].name,
                                   host_name(port.host), device_name(port))
                     : fmt::format("{}/{} {}\n", host_name(port.host), device_name(port),
                                   switches[port.leaf].name);
  }
  for (const Switch& leaf : switches) {
    if (pods > 1 && leaf.tier == 0)
      text += fmt::format("SwitchName=pod{} Switches={}\n", leaf.pod, leaf.name);
  }
  return text;
}

std::string Fabric::summary() const {
  std::string answers;
  for (const Switch& one : switches) {
    const std::string own =
        fmt::format(" {}{}", "LSC"[one.tier], "lowx"[static_cast<size_t>(one.answer)]);
    if (kind == Kind::routed && answers.find(own) == answers.npos) answers += own;
  }
  std::string text = fmt::format(
      "seed {}: {}{}{}{}{}, addressing {}, {} rails x {} pods x {} leaves x {} ports, {} spines at "
      "{}{}",
      seed, std::array{"routed", "bridged", "InfiniBand"}.at(static_cast<size_t>(kind)), answers,
      has_topology ? " with a topology" : "", reads ? ", READ" : "", is_lossless ? "" : ", lossy",
      static_cast<int>(addressing), rails, pods, leaves_in_a_pod, ports_on_a_leaf, spines_in_a_pod,
      uplink_rate, unanswered > 0 ? ", ICMP limited" : "");
  for (const auto& [part, number, problem, how] : faults) {
    std::string name = part == Part::rail ? fmt::format("rail {}", number + 1) : "";
    if (part == Part::port) name = endpoint_name(ports[number]);
    if (part == Part::host) name = host_name(number);
    if (part == Part::spine || part == Part::leaf) name = switches[number].name;
    if (part == Part::uplink) {
      const Cable& cable = cables[number];
      name = fmt::format("{}-{} ({})", switches[cable.ends[0]].name, switches[cable.ends[1]].name,
                         cable.addresses[0]);
    }
    text += fmt::format("\n  planted: {} {} {}", name, problem, how);
  }
  return text;
}

}  // namespace fabrics
