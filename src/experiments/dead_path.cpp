#include "experiments/dead_path.h"

#include <fmt/ranges.h>

#include "diagnosis/explain.h"
#include "diagnosis/path_advice.h"

namespace rdmascope::experiments {
namespace {

using diagnosis::Candidate;
using host::Reach;

std::string address_of(const PortOffer& port) {
  return port.fabric == verbs::Fabric::infiniband || !port.address
             ? fmt::format("LID {}", port.lid)
             : port.address->host().substr(0, port.address->host().find('%'));
}

Candidate answers_no_arp(const host::Way& way, const std::string& end) {
  return {fmt::format("{} on {} answers no ARP", way.interface, end),
          fmt::format("there: sudo ip link set {0} arp on, and set net.ipv4.conf.{0}.arp_ignore to "
                      "at most 2",
                      way.interface)};
}

/// One direction of a path on which nothing arrives, with the tables of both of its ends.
class DeadWay {
 public:
  DeadWay(const Ends& ends, const Observed& first, const Observed& last, size_t sender)
      : ends_(ends),
        last_(last),
        sender_(sender),
        own_(first.outcomes[sender].way),
        far_(first.outcomes[1 - sender].way),
        here_(title_of(ends, sender)),
        there_(title_of(ends, 1 - sender)),
        source_(own_.source),
        target_(own_.target),
        plain_interface_(first.outcomes[sender].plain_interface),
        closed_port_(first.outcomes[sender].closed_port) {}

  // Each gives a cause and its remedy, if the tables or the experiments prove one.

  std::optional<Candidate> lacks_the_right_port() const {
    const std::optional<Candidate> lack = lacks_a_route();
    if (lack && !plain_interface_.empty()) {
      return Candidate{
          fmt::format("{}, and {}, by which it routes to the other port, has no RDMA device",
                      lack->cause, plain_interface_),
          fmt::format("{}; or, if {} is meant, load its RDMA driver", lack->test,
                      plain_interface_)};
    }
    if (!closed_port_ || !lack) return {};
    return Candidate{fmt::format("{}, and what may be the right port there is out of use ({}: {})",
                                 lack->cause, closed_port_->message, closed_port_->cause),
                     fmt::format("{}; or else {}", closed_port_->remedy, lack->test)};
  }

  std::optional<Candidate> lacks_a_route() const {
    if (has_only_link_local(sender_) && !has_only_link_local(1 - sender_)) {
      return Candidate{
          fmt::format("{} on {} has no IP address but a link-local one", own_.interface, here_),
          fmt::format("there: sudo ip address add ADDRESS/PREFIX dev {}", own_.interface)};
    }
    if (ends_[sender_].is_roce_v1 && own_.reach == Reach::through_gateway) {
      return Candidate{fmt::format("{} uses a GID of RoCE v1, which cannot cross a router", here_),
                       "leave --gid-index out, or give that of a RoCE v2 GID"};
    }
    if (own_.reach != Reach::none && (own_.reach != Reach::unrouted || has_neighbour())) return {};
    return no_route();
  }

  Candidate no_route() const {
    return {fmt::format("{} has no route to {} from {} on {}{}", here_, target_, source_,
                        own_.interface, own_.vrf.empty() ? "" : ", in the VRF " + own_.vrf),
            fmt::format("there, see ip rule and ip route get {} from {} oif {}, and add the route",
                        target_, source_, own_.interface)};
  }

  std::optional<Candidate> has_a_wrong_neighbour() const {
    const std::string known = own_.neighbour.value_or("");
    if (!own_.answers_arp && known == own_.hardware_address) return answers_no_arp(own_, here_);
    if (known.empty() || known == far_.hardware_address || !own_.gateway.empty()) return {};
    if (far_.arp_rivals.contains(known)) {
      return Candidate{
          fmt::format("{} has several interfaces in one subnet, and {} has answered ARP for {}, so "
                      "that packets come in at the wrong port",
                      there_, far_.arp_rivals.at(known), target_),
          fmt::format("on {}: {}", there_, diagnosis::kArpRemedy)};
    }
    // A router answers for those behind it.
    if (!far_.gateway.empty() && !own_.is_neighbour_static) return {};
    return Candidate{
        fmt::format("{} sends to the MAC address {}, and {} has {}: {}", here_, known, target_,
                    far_.hardware_address,
                    own_.is_neighbour_static
                        ? "its neighbour table has a wrong static entry"
                        : "another host has that address too, or the ARP entry is stale"),
        fmt::format("there: sudo ip neighbour delete {} dev {}{}", target_, own_.interface,
                    own_.is_neighbour_static ? "" : "; if it comes back, find that MAC's owner")};
  }

  std::optional<Candidate> is_refused_there() const {
    if (!far_.answers_arp && !far_.gateway.empty() &&
        (!far_.is_neighbour_static || far_.neighbour == far_.hardware_address))
      return answers_no_arp(far_, there_);
    if (!far_.reverse_path.empty() && (is_software() || lacks_neighbour())) {
      return Candidate{
          fmt::format("rp_filter on {} drops what comes from {} in at {}, since its route back "
                      "leaves by {}",
                      there_, source_, far_.interface, far_.reverse_path),
          fmt::format("there, add a routing rule for {} (ip rule), or: sudo sysctl "
                      "net.ipv4.conf.{}.rp_filter=2",
                      target_, far_.interface)};
    }
    if (far_.vrf.empty() || !is_software() || far_.crosses_vrfs || !other_udp_passes()) return {};
    return Candidate{
        fmt::format("{} on {} is in the VRF {}, and Soft-RoCE listens only outside VRFs",
                    far_.interface, there_, far_.vrf),
        "there, take it out of the VRF, or: sudo sysctl net.ipv4.udp_l3mdev_accept=1"};
  }

  std::optional<Candidate> has_no_neighbour() const {
    if (!own_.other_neighbour.empty()) {
      return Candidate{
          fmt::format("the gateway {} of {} is wrong or down: it answers no ARP, while {} answers "
                      "on the same link",
                      own_.gateway, here_, own_.other_neighbour),
          fmt::format("there, see ip route get {} from {}, and correct that route", target_,
                      source_)};
    }
    if (!lacks_neighbour() || !own_.gateway.empty()) return {};
    if (!far_.gateway.empty()) {
      return Candidate{
          fmt::format("{} takes {} to be on its link, with the subnet {}, and gets no answer to "
                      "ARP; the other end has {} and goes through a gateway",
                      here_, target_, own_.subnet, far_.subnet),
          fmt::format("correct the prefix length or the routes of {} there", own_.interface)};
    }
    if (own_.vlan == far_.vlan) return {};
    const auto vlan_of = [](const host::Way& way) {
      return way.vlan == 0 ? "has no VLAN" : fmt::format("is in VLAN {}", way.vlan);
    };
    return Candidate{
        fmt::format("ARP gets no answer, and {} on {} {}, while {} on {} {}", own_.interface, here_,
                    vlan_of(own_), far_.interface, there_, vlan_of(far_)),
        "put both in one VLAN"};
  }

  std::optional<Candidate> works_one_way() const {
    if (!lacks_neighbour() || !arrives(Varies::direction, sender_) ||
        arrives(Varies::direction, 1 - sender_))
      return {};
    return Candidate{
        fmt::format("the link between them works only one way: broadcasts from {} arrive, and "
                    "neither broadcasts nor ARP answers from {} do",
                    here_, there_),
        "see the cables of both, and their switch ports' counters and access lists"};
  }

  std::optional<Candidate> passes_by_another_address() const {
    for (size_t index = 0; index < last_.lanes.size(); ++index) {
      const auto has_heard = [&](const Outcome& end) { return end.lanes[index].arrived[0] > 0; };
      if (last_.varies[index] != Varies::address || !std::ranges::all_of(last_.outcomes, has_heard))
        continue;
      const auto [own, peer] = last_.lanes[index].addresses;
      const std::string client = address_of(ends_[0].addresses[own]);
      const std::string server = address_of(ends_[1].addresses[peer]);
      return Candidate{
          fmt::format("the fabric does not carry the address {}: the same ports reach each other "
                      "between {} and {}",
                      address_of(ends_[own == 0 ? 1 : 0].addresses[0]), client, server),
          own == 0 ? "give " + server + " as PEER" : "give --bind " + client};
    }
    return {};
  }

  std::optional<Candidate> filters_roce() const {
    if (!other_udp_passes() || !is_software()) return {};
    return Candidate{
        "a firewall or an access list drops UDP port 4791, since other UDP passes "
        "between the same addresses",
        "sudo nft list ruleset on both hosts; then see the switches' access lists"};
  }

  /// With what is left, where nothing is proven.
  Fault leave_open(Fault fault) const {
    std::vector<Candidate> left;
    std::vector<std::string> ruled_out;
    const std::string ping = fmt::format("ping -c 3 -I {} {}", source_, target_);
    if (lacks_neighbour()) {
      const bool is_routed = !own_.gateway.empty();
      left = {is_routed ? Candidate{fmt::format("the gateway {} is wrong, or in another VLAN",
                                                own_.gateway),
                                    "that switch port's address and VLAN"}
                        : Candidate{"the two are on different switches or VLANs",
                                    "lldpcli show neighbors on both"},
              {"a link on the way is down or one-way, or drops ARP", "the switches' logs"}};
      ruled_out = {is_routed ? "all that lies beyond the gateway"
                             : "the hosts' routes, VLAN tags and ARP settings"};
      fault.message +=
          fmt::format(": {} gets no answer to ARP{}", here_, is_routed ? " from its gateway" : "");
    } else if (other_udp_passes()) {
      left = {{"a switch or a router drops UDP port 4791", "their access lists"},
              {"an adapter has RoCE turned off", "rdma link show and dmesg on both"}};
      ruled_out = {"the links and the routes, since other UDP passes"};
    } else {
      left = {
          {own_.gateway.empty() ? "a link between them is down, or drops everything one way"
                                : "a router lacks the route, or a link beyond the gateway is down",
           own_.gateway.empty() ? ping : fmt::format("traceroute -s {} {}", source_, target_)},
          {"a filter drops all UDP, port 4791 included",
           is_software() ? "sudo nft list ruleset on both hosts" : "the switches' access lists"}};
      ruled_out = {"the hosts' routes"};
      if (own_.is_neighbour_static && !own_.gateway.empty()) {
        left.insert(left.begin(),
                    {fmt::format("the static entry of {} for its gateway is wrong", here_),
                     "ip neighbour show there"});
      }
    }
    if (!lacks_neighbour()) ruled_out.emplace_back("the packets' size and class");
    fault = diagnosis::with_candidates(std::move(fault), "no experiment shows why", left, true);
    fault.cause += fmt::format(". Ruled out: {}", fmt::join(ruled_out, "; "));
    return fault;
  }

  bool lacks_neighbour() const { return own_.neighbour == "" && !own_.is_neighbour_static; }

 private:
  bool has_neighbour() const { return !own_.neighbour.value_or("").empty(); }
  bool has_only_link_local(size_t end) const {
    return std::ranges::all_of(ends_[end].addresses, &PortOffer::is_link_local);
  }
  bool is_software() const { return ends_[1 - sender_].addresses[0].is_software; }
  bool arrives(Varies varied, size_t from) const {
    const size_t lane = last_.lane_for(varied);
    return lane < last_.lanes.size() && last_.outcomes[1 - from].lanes[lane].arrived[0] > 0;
  }
  bool other_udp_passes() const { return arrives(Varies::protocol, sender_); }

  const Ends& ends_;
  const Observed& last_;
  size_t sender_;
  const host::Way& own_;
  const host::Way& far_;
  std::string here_;
  std::string there_;
  std::string source_;
  std::string target_;
  const std::string& plain_interface_;
  const std::optional<Fault>& closed_port_;
};

}  // namespace

std::string title_of(const Ends& ends, size_t end) {
  return fmt::format("the {} ({})", end == 0 ? "client" : "server", ends[end].host);
}

std::string way_of(const Ends& ends, const Senders& from) {
  const size_t first = from.size() == 1 ? from[0] : 0;
  return fmt::format(fmt::runtime(from.size() == 1 ? "from {} to {}" : "between {} and {}"),
                     address_of(ends[first].addresses[0]),
                     address_of(ends[1 - first].addresses[0]));
}

std::optional<diagnosis::Candidate> find_missing_route(const Ends& ends, const Observed& round) {
  for (const size_t end : {0U, 1U}) {
    if (round.outcomes[end].way.reach == Reach::unrouted)
      return DeadWay(ends, round, round, end).no_route();
  }
  return {};
}

std::optional<Fault> find_fault_in_tables(const Ends& ends, const Observed& round) {
  for (const size_t end : {0U, 1U}) {
    const host::Way& own = round.outcomes[end].way;
    const host::Way& far = round.outcomes[1 - end].way;
    if (own.hardware_address == far.hardware_address) return {};
    for (const PortOffer& port : ends[end].addresses) {
      const auto is_the_same = [&](const PortOffer& other) { return port.is_at_address_of(other); };
      if (port.is_link_local() || std::ranges::none_of(ends[1 - end].addresses, is_the_same))
        continue;
      return Fault{.message = fmt::format("{} leads each host to itself", address_of(port)),
                   .cause = "both ports have the same address",
                   .remedy = "give each port an address of its own",
                   .step = kAlways};
    }
    if (far.answers_arp || own.reach != Reach::on_link || own.is_neighbour_static) continue;
    const Candidate deaf = answers_no_arp(far, title_of(ends, 1 - end));
    return Fault{.message = fmt::format("packets {} pass at most while an ARP entry lasts",
                                        way_of(ends, {end})),
                 .cause = deaf.cause,
                 .remedy = deaf.test,
                 .step = kAlways};
  }
  return {};
}

Fault explain_dead_path(const Ends& ends, const Observed& first, const Observed& last,
                        Senders cut) {
  const verbs::Fabric fabric = ends[0].addresses[0].fabric;
  for (const size_t end : {0U, 1U}) {
    const std::optional<Fault>& refusal = first.outcomes[end].refusal;
    // With a GID of RoCE v1, the kernel refuses a gateway as an invalid argument.
    if (refusal && !diagnosis::is_link_down(*refusal) &&
        first.outcomes[end].way.reach != Reach::none && !ends[end].is_roce_v1)
      return *refusal;
    if (refusal && std::ranges::count(cut, end) == 0) cut.push_back(end);
  }
  Fault fault{.message = fmt::format("{} packets do not arrive {}", diagnosis::packets_of(fabric),
                                     way_of(ends, cut)),
              .step = kAlways};
  if (fabric != verbs::Fabric::roce) {
    const verbs::DeviceAndPort port = verbs::parse_device(ends[0].addresses[0].port);
    fault.symptom = Symptom::no_answer;
    return diagnosis::fit_to_path(std::move(fault), {.fabric = fabric,
                                                     .device = port.device,
                                                     .port = port.port.value_or(1),
                                                     .lid = ends[0].port.lid,
                                                     .is_doctors = true});
  }

  std::vector<DeadWay> ways;
  for (const size_t sender : cut) ways.emplace_back(ends, first, last, sender);
  const auto other_address = ways[0].passes_by_another_address();
  for (const auto proof :
       {&DeadWay::lacks_the_right_port, &DeadWay::lacks_a_route, &DeadWay::has_a_wrong_neighbour,
        &DeadWay::is_refused_there, &DeadWay::has_no_neighbour, &DeadWay::works_one_way,
        &DeadWay::passes_by_another_address, &DeadWay::filters_roce}) {
    for (const DeadWay& way : ways) {
      const std::optional<Candidate> proven = (way.*proof)();
      if (!proven) continue;
      fault.cause = proven->cause;
      fault.remedy = proven->test;
      if (other_address && other_address->test != proven->test)
        fault.remedy += "; until then " + other_address->test;
      return fault;
    }
  }
  return std::ranges::max_element(ways, {}, &DeadWay::lacks_neighbour)
      ->leave_open(std::move(fault));
}

}  // namespace rdmascope::experiments
