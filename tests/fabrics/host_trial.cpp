#include "host_trial.h"

#include <fmt/format.h>

#include <regex>
#include <set>

#include "score.h"

namespace fabrics {
namespace {

using rdmascope::Fault;

bool fits(const Quirk& quirk, const Fabric& fabric) {
  const bool is_routed = fabric.kind == Fabric::Kind::routed;
  const bool crosses = is_routed && fabric.ports[0].leaf != fabric.ports[1].leaf;
  const bool shares_subnets = fabric.addressing == Fabric::Addressing::subnet_for_a_leaf;
  const bool has_router = crosses || (is_routed && !shares_subnets);
  return std::array{true, has_router, !is_routed, crosses, crosses && shares_subnets}.at(
      static_cast<size_t>(quirk.needs));
}

/// Without what the generator has planted, and with two ports of its first rail.
Fabric sound_pair(std::mt19937& random) {
  Fabric fabric(random(), 0, true);
  for (Cable& cable : fabric.cables) {
    cable.ways = {Way{fabric.uplink_rate}, Way{fabric.uplink_rate}};
    cable.is_missing = false;
  }
  std::erase_if(fabric.ports, [](const Port& port) { return port.rail != 0; });
  std::ranges::shuffle(fabric.ports, random);
  fabric.ports.resize(2);
  fabric.hosts = {0, 1};
  for (const uint32_t host : fabric.hosts)
    fabric.ports[host] = {host, 0, fabric.ports[host].leaf, fabric.ports[host].address};
  return fabric;
}

/// It lists what is left.
bool is_open(const Fault& fault) {
  return fault.cause.empty() || fault.cause.find("It may be that (1)") != std::string::npos;
}

bool is_true(const Fault& fault, const HostTrial& trial) {
  return !is_open(fault) && std::ranges::any_of(trial.planted, [&](const auto& one) {
    const char* cause = one.first->cause;
    return cause != nullptr &&
           std::regex_search(fault.message + ": " + fault.cause, std::regex(cause));
  });
}

}  // namespace

HostTrial::HostTrial(uint32_t seed) : fabric(seed, 0, true) {
  std::mt19937 random(seed);
  const std::vector<Quirk>& all = quirks();
  do {
    fabric = sound_pair(random);
  } while (seed < all.size() && !fits(all[seed], fabric));
  fabric.seed = seed;
  if (seed < all.size()) {
    planted.emplace_back(&all[seed], random() % 2);
    return;
  }
  // The oddities come first, since a fault may take away what they build on.
  const std::array<size_t, 2> counts{1 + random() % 3,
                                     std::array{0U, 0U, 1U, 1U, 1U, 1U, 1U, 2U}.at(random() % 8)};
  std::set<std::string> subjects;
  for (const bool is_fault : {false, true}) {
    for (const size_t wanted = planted.size() + counts.at(is_fault ? 1 : 0);
         planted.size() < wanted;) {
      const Quirk& quirk = all[random() % all.size()];
      if ((quirk.cause != nullptr) == is_fault && fits(quirk, fabric) &&
          subjects.insert(quirk.subject).second)
        planted.emplace_back(&quirk, random() % 2);
    }
  }
}

bool HostTrial::has_fault() const { return planted.back().first->cause != nullptr; }

std::string HostTrial::lab_script() const {
  std::string text = fabrics::lab_script(fabric) + "options=\n";
  const bool is_routed = fabric.kind == Fabric::Kind::routed;
  const bool shares_subnets = fabric.addressing == Fabric::Addressing::subnet_for_a_leaf;
  for (const auto& [quirk, number] : planted) {
    const Port& port = fabric.ports[number];
    const Switch& leaf = fabric.switches[port.leaf];
    text += fmt::format(
        "number={0} host=host{0} address={1} prefix={2} gateway={3} peer={4} rail={5}/12 leaf={6} "
        "uplink=cable{7}\n{8}\n",
        number + 1, address_text(port.address),
        !is_routed       ? 12
        : shares_subnets ? 24
                         : 31,
        is_routed ? address_text(fabric.gateway_of(port)) : "",
        address_text(fabric.ports[1 - number].address), address_text(port.address & 0xfff00000),
        leaf.name, leaf.uplinks[0], quirk->commands);
  }
  return text + fmt::format("ends=({} {}) has_fault={}\n", address_text(fabric.ports[0].address),
                            address_text(fabric.ports[1].address), has_fault());
}

std::string HostTrial::summary() const {
  std::string text = fmt::format("seed {}, {}:", fabric.seed,
                                 fabric.kind == Fabric::Kind::routed ? "routed" : "bridged");
  for (const auto& [quirk, number] : planted)
    text += fmt::format(" {} at the {};", quirk->name, number == 0 ? "client" : "server");
  return text;
}

// A benchmark may miss a fault, as when its one QP takes a sound path.
void HostScore::add(const HostTrial& trial,
                    const std::array<rdmascope::result::Document, 2>& documents) {
  std::vector<Fault> faults = documents[0].results.at(0).errors;
  const bool has_passed = faults.empty();
  std::ranges::copy(documents[1].results.at(0).errors, std::back_inserter(faults));
  const auto names_it = [&](const Fault& fault) { return is_true(fault, trial); };
  const bool is_wrong = std::ranges::any_of(
      faults, [&](const Fault& fault) { return !is_open(fault) && !names_it(fault); });
  const bool is_named = std::ranges::all_of(documents, [&](const auto& document) {
    const std::vector<Fault>& errors = document.results[0].errors;
    return errors.empty() || std::ranges::any_of(errors, names_it);
  });
  ++trials;
  with_faults += trial.has_fault() ? 1 : 0;
  wrong_causes += is_wrong ? 1 : 0;
  sound_failed += !trial.has_fault() && !faults.empty() ? 1 : 0;
  faults_passed += trial.has_fault() && has_passed ? 1 : 0;
  const bool is_right = trial.has_fault() ? !has_passed && is_named && !is_wrong : faults.empty();
  true_causes += trial.has_fault() && is_right ? 1 : 0;
  if (is_right) return;
  fmt::print(stderr, "{}{}\n", trial.summary(), is_wrong ? " WRONG" : "");
  for (const Fault& fault : faults) fmt::print(stderr, "  {}: {}\n", fault.message, fault.cause);
}

}  // namespace fabrics
