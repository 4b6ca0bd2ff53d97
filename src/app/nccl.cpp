#include "app/nccl.h"

#include <fmt/ranges.h>

#include <cstdlib>
#include <set>

#include "base/text.h"
#include "experiments/experiments.h"
#include "verbs/gid_rule.h"

namespace rdmascope::app {
namespace {

using result::Health;
using result::MeshEndpoint;

/// NCCL reads -1 as unset.
std::string variable(const char* name, const std::string& otherwise = "") {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  const std::string text(trim(value == nullptr ? "" : value));
  return text.empty() || text == "-1" ? otherwise : text;
}

/// The ports of a cluster that a job should use, and the others.
struct Rails {
  explicit Rails(const result::Document& document) {
    std::map<std::pair<std::string, std::string>, const host::PortFacts*> facts;
    const host::PortFacts* best = nullptr;
    for (const host::Facts& host : document.hosts) {
      if (!host.device) continue;
      const host::PortFacts& port = *host.device;
      facts[{host.name, fmt::format("{}:{}", port.name, port.port)}] = &port;
      if (best == nullptr || port.link_bits_per_second > best->link_bits_per_second) best = &port;
    }
    for (const MeshEndpoint& endpoint : document.results.at(0).details.endpoints) {
      const host::PortFacts* port = facts[{endpoint.host, endpoint.device}];
      if (port == nullptr || best == nullptr) continue;
      if (!endpoint.rail || port->link_layer != best->link_layer ||
          2 * port->link_bits_per_second < best->link_bits_per_second) {
        result::add_once(unfit, endpoint.device);
        continue;
      }
      result::add_once(fit, endpoint.device);
      numbers.insert(*endpoint.rail);
      if (port->link_layer == "Ethernet") on_roce.push_back(&endpoint);
    }
  }

  std::vector<std::string> fit;
  std::vector<std::string> unfit;
  std::set<uint32_t> numbers;
  std::vector<const MeshEndpoint*> on_roce;
};

/// An index only where it means the right address on every port.
std::string gid_settings(const std::vector<const MeshEndpoint*>& ports) {
  const auto first = host::Address::parse(ports[0]->address);
  std::set<std::optional<uint32_t>> indexes;
  size_t bits = SIZE_MAX;
  for (const MeshEndpoint* port : ports) {
    indexes.insert(port->gid_index);
    const auto address = host::Address::parse(port->address);
    if (first && address) bits = std::min(bits, verbs::common_bits(*first, *address));
  }
  if (indexes.size() == 1 || !first)
    return fmt::format(" NCCL_IB_GID_INDEX={}", ports[0]->gid_index.value_or(0));
  return fmt::format(
      " NCCL_IB_GID_INDEX=-1 NCCL_IB_ROCE_VERSION_NUM=2 NCCL_IB_ADDR_FAMILY={} "
      "NCCL_IB_ADDR_RANGE={}/{}",
      first->family() == AF_INET ? "AF_INET" : "AF_INET6", first->host(), bits);
}

std::string settings_for(const Rails& rails, bool keeps_class) {
  std::string text = fmt::format("export NCCL_IB_HCA=={}", fmt::join(rails.fit, ","));
  if (!rails.on_roce.empty()) text += gid_settings(rails.on_roce);
  if (const std::string tos = variable("NCCL_IB_TC"); !tos.empty())
    text += " NCCL_IB_TC=" + (keeps_class ? tos : "0");
  return text + (rails.numbers.size() > 1 ? " NCCL_CROSS_NIC=0" : "");
}

/// "it takes 10.9.0.3 on node3/mlx5_0:1, where 192.0.2.3 works"
std::string other_addresses(const result::Result& nccls, const result::Result& working) {
  std::map<std::pair<std::string, std::string>, std::string> works;
  for (const MeshEndpoint& port : working.details.endpoints)
    works[{port.host, port.device}] = port.address;
  std::vector<std::string> others;
  for (const MeshEndpoint& port : nccls.details.endpoints) {
    const std::string& right = works[{port.host, port.device}];
    if (!right.empty() && right != port.address)
      others.push_back(fmt::format("GID {} of {}, where {} works", port.gid_index.value_or(0),
                                   port.name, right));
  }
  return others.empty() ? "" : "; it takes " + list_names(others, 3);
}

}  // namespace

options::Settings with_nccls_choices(options::Settings settings) {
  const std::string rule = variable(
      "NCCL_IB_GID_INDEX",
      fmt::format("{},{},{}", variable("NCCL_IB_ADDR_FAMILY", "AF_INET"),
                  variable("NCCL_IB_ROCE_VERSION_NUM", "2"), variable("NCCL_IB_ADDR_RANGE")));
  for (const auto& [name, value] : options::Settings{{"device", variable("NCCL_IB_HCA")},
                                                     {"gid-rule", rule},
                                                     {"gid-index", ""},
                                                     {"tos", variable("NCCL_IB_TC")},
                                                     {"sl", variable("NCCL_IB_SL")}}) {
    if (settings.contains(name))
      throw usage_error("--" + name + " does not go with --job nccl", "set NCCL's variable for it");
    if (!value.empty()) settings[name] = value;
  }
  return settings;
}

void advise_on_nccl(result::Document& document,
                    const std::function<result::Document()>& examine_again) {
  result::Result& result = document.results.at(0);
  if (result.status == result::Status::interrupted || result.status == result::Status::unsupported)
    return;
  result::Examination check{"NCCL", "client", Health::ok,
                            "the ports, GIDs and class that it chooses work"};
  const auto has_failed = [](const result::Result& one) {
    return one.status != result::Status::ok || !one.details.culprits.empty();
  };
  const result::Document own = has_failed(result) && examine_again ? examine_again() : document;
  const Rails rails(own);
  const std::string crossing = variable("NCCL_CROSS_NIC", "2");
  if (has_failed(result)) {
    check = {"NCCL", "client", Health::failed,
             "what it chooses does not work" + other_addresses(result, own.results.at(0))};
    check.cause = "see the errors above";

  } else if (!rails.unfit.empty()) {
    check.status = Health::failed;
    check.finding = fmt::format("it would also use {}", list_names(rails.unfit));
    check.cause = "that is of another link layer, under half as fast as the others, or on no rail";
  } else if (rails.numbers.size() > 1 && crossing != "0") {
    check.status = crossing == "1" ? Health::failed : Health::warning;
    check.finding = fmt::format("with NCCL_CROSS_NIC={} it may pair ports across rails", crossing);
    check.cause = fmt::format("the {} rails do not reach each other", rails.numbers.size());
  }
  const bool keeps_class =
      std::ranges::count(result.errors, experiments::kByClass, &Fault::step) == 0;
  const bool has_a_remedy = !has_failed(own.results.at(0)) && !rails.fit.empty();
  check.remedy =
      has_a_remedy
          ? settings_for(rails, keeps_class)
          : "no setting was found that works: mend what rdmascope doctor names without --job";
  // The cluster is sound, so its parts are not to be blamed.
  if (has_a_remedy && has_failed(result)) {
    check.cause = "the same hosts pass with other settings";
    if (!result.errors.empty()) check.cause += ", and with these " + result.errors.front().message;
    result.errors.clear();
    result.details.culprits.clear();
  }
  result.details.checks.push_back(check);
  if (check.status != Health::failed) return;
  result.add_error({.message = "NCCL: " + check.finding,
                    .cause = check.cause,
                    .remedy = check.remedy,
                    .step = "NCCL",
                    .host = host::name()});
}

}  // namespace rdmascope::app
