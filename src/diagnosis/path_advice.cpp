#include "diagnosis/path_advice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "host/network.h"
#include "host/sysfs.h"

namespace rdmascope::diagnosis {
namespace {

constexpr const char* kMayBe = ". It may be that";
constexpr const char* kPassedAtFirst = "RDMA packets passed at first, and then got no answer";

using verbs::Fabric;

using Candidates = std::vector<Candidate>;

std::string ping_from(const Path& path, const std::string& options = "") {
  return fmt::format("ping -c 3 {}-I {} {}", options, path.address, path.peer_address);
}

Candidate narrow_path(const Path& path) {
  // RoCE's headers and checksum, past a UDP header that is as long as ping's own.
  constexpr uint32_t kRoceOverhead = 32;
  return {"the path's MTU is smaller than the ports'",
          ping_from(path, fmt::format("-M do -s {} ", path.mtu_bytes + kRoceOverhead))};
}

Candidates of_infiniband(const Path& path) {
  return {{"the peer's port is down", "ibstat there"},
          {"the ports share no partition, or neither is a full member",
           fmt::format("grep -v 0x0000 {}/* on both hosts",
                       (host::port_directory(path.device, path.port) / "pkeys").string())},
          {"the subnet has no route between them",
           fmt::format("sudo ibtracert -C {} {} PEER_LID", path.device, path.lid)}};
}

Candidates of_ethernet(const Path& path, bool was_data) {
  Candidates candidates{{"a link on the way is down, or the peer's", ping_from(path)}};
  if (path.fabric == Fabric::iwarp) {
    candidates.push_back(path.is_software
                             ? Candidate{"a firewall drops TCP to the peer's ephemeral ports",
                                         "sudo nft list ruleset on both hosts"}
                             : Candidate{"iWARP's port mapper runs on one host only",
                                         "systemctl status iwpmd on both"});
    return candidates;
  }
  if (path.is_roce_v1) {
    candidates.push_back({"a router is on the way, which RoCE v1 cannot cross",
                          "ip route get " + path.peer_address + " says via"});
  } else if (path.is_software) {
    candidates.push_back({"a firewall drops UDP port 4791", "sudo nft list ruleset on both hosts"});
  } else {
    // An adapter's packets pass by the host's firewall.
    candidates.push_back({"a switch or a router drops UDP port 4791, or its traffic class",
                          "their access lists and drop counters"});
  }
  if (was_data && path.mtu_bytes > 0) candidates.push_back(narrow_path(path));
  return candidates;
}

Candidates candidates_on(const Path& path, bool was_data) {
  if (path.fabric == Fabric::efa) {
    return {{"the security group does not allow all traffic to and from itself",
             "aws ec2 describe-security-groups"},
            {"the hosts are in different availability zones", "aws ec2 describe-instances"}};
  }
  if (path.fabric == Fabric::infiniband) return of_infiniband(path);
  Candidates candidates = of_ethernet(path, was_data);
  if (!path.arp_rivals.empty()) {
    candidates.push_back({describe_arp_rivals(path),
                          fmt::format("ip neighbour show {} on the peer must give {}", path.address,
                                      host::hardware_address_of(path.interface))});
  }
  return candidates;
}

}  // namespace

const char* packets_of(Fabric fabric) {
  switch (fabric) {
    case Fabric::infiniband: return "InfiniBand";
    case Fabric::iwarp: return "iWARP";
    case Fabric::efa: return "EFA";
    default: return "RoCE";
  }
}

Fault with_candidates(Fault fault, const std::string& finding, const Candidates& candidates,
                      bool is_doctors) {
  fault.cause = finding + kMayBe;
  fault.remedy =
      is_doctors ? "tell them apart by" : "run rdmascope doctor PEER, or tell them apart by";
  for (size_t index = 0; index < candidates.size(); ++index) {
    const char* separator = index == 0 ? "" : ";";
    fault.cause += fmt::format("{} ({}) {}", separator, index + 1, candidates[index].cause);
    fault.remedy += fmt::format("{} ({}) {}", separator, index + 1, candidates[index].test);
  }
  return fault;
}

bool lists_candidates(const Fault& fault) { return fault.cause.find(kMayBe) != std::string::npos; }
bool has_passed_at_first(const Fault& fault) { return fault.cause.starts_with(kPassedAtFirst); }

Path path_of(const verbs::Endpoint& endpoint, const std::optional<host::Address>& peer) {
  Path path{.fabric = endpoint.port.fabric(),
            .is_software = endpoint.port.is_software(),
            .is_roce_v1 = endpoint.gid.type == IBV_GID_TYPE_ROCE_V1,
            .device = endpoint.port.device,
            .port = endpoint.port.number,
            .lid = endpoint.port.attributes.lid,
            .mtu_bytes = endpoint.port.mtu_bytes()};
  if (peer) path.peer_address = peer->host();
  if (!endpoint.address) return path;
  path.address = endpoint.address->host();
  for (const auto& own : endpoint.port.addresses) {
    if (!own.address.same_host(*endpoint.address)) continue;
    path.interface = own.interface;
    path.arp_rivals = host::arp_rivals_of(own);
    if (!peer || endpoint.port.has_address(*peer)) continue;
    const host::InterfaceAddress other{host::interface_of(*peer), *peer};
    path.is_deaf_to_peer =
        !other.interface.empty() && !(host::hears_own_host(own) && host::hears_own_host(other));
  }
  return path;
}

Fault fit_to_path(Fault fault, const Path& path) {
  const bool is_rejected = fault.symptom == Symptom::connection_ended && fault.error_number == 0 &&
                           fault.call_kind != CallKind::polls;
  if (is_rejected && path.address.empty() && path.peer_is_in_pod) {
    fault.cause =
        "the server is in a network namespace, and Linux looks for a listener by GID only in the "
        "host's own";
    fault.remedy =
        "give both pods an IPoIB address or the host's network; latency and bandwidth need neither";
  }
  if (path.is_deaf_to_peer &&
      (fault.symptom == Symptom::no_answer || fault.symptom == Symptom::unresolved)) {
    fault.cause = kDeafCause;
    fault.remedy = kDeafRemedy;
    return fault;
  }
  if (fault.symptom == Symptom::no_answer) {
    const Candidates candidates = candidates_on(path, fault.call_kind == CallKind::polls);
    return with_candidates(std::move(fault),
                           fmt::format("{} packets do not arrive", packets_of(path.fabric)),
                           candidates, path.is_doctors);
  }
  if (fault.symptom != Symptom::unresolved) return fault;
  std::vector<std::string> tests;
  if (!path.address.empty()) tests.push_back(ping_from(path));
  if (path.fabric == Fabric::infiniband) tests.emplace_back("sudo sminfo for the subnet manager");
  if (!path.is_doctors || tests.empty())
    tests.emplace_back("rdmascope doctor PEER finds where it stops");
  fault.remedy = fmt::format("{}", fmt::join(tests, "; "));
  return fault;
}

Fault fit_to_broken_path(Fault fault) {
  if (fault.symptom != Symptom::no_answer) return fault;
  return with_candidates(std::move(fault), kPassedAtFirst,
                         {{"a link between the hosts went down", "the switches' logs"},
                          {"the path loses too many packets", "the switches' drop counters"},
                          {"one end's device or process stalled", "dmesg on both hosts"}});
}

std::string describe_arp_rivals(const Path& path) {
  return fmt::format("{} is in one subnet with {}, which may answer ARP for {}", path.interface,
                     fmt::join(path.arp_rivals, " and "), path.address);
}

}  // namespace rdmascope::diagnosis
