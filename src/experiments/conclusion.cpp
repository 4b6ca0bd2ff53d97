#include "experiments/conclusion.h"

#include <fmt/ranges.h>

#include "base/units.h"
#include "experiments/dead_path.h"

namespace rdmascope::experiments {
namespace {

constexpr uint8_t kEcnBits = 3;

/// How the packets of the labels have fared from one end to the other.
struct Fate {
  size_t paths = 0;
  std::vector<uint32_t> dead;
  std::vector<uint32_t> narrow;
  /// In the last round, on the paths that are not dead, and without what a narrow one drops.
  uint64_t sent = 0;
  uint64_t lost = 0;
  uint64_t lost_at_first = 0;
};

Fate fate_of(size_t sender, const Observed& first, const Observed& last) {
  Fate fate;
  // A route learns an MTU from the first packets that are too large, and then lets none out.
  const uint32_t route_mtu = last.outcomes[sender].way.route_mtu;
  for (size_t index = 0; index < last.lanes.size(); ++index) {
    if (last.varies[index] != Varies::label || !last.shows(sender, index)) continue;
    ++fate.paths;
    const auto arrived = [&](size_t size) {
      return first.outcomes[1 - sender].lanes[index].arrived[size] +
             last.outcomes[1 - sender].lanes[index].arrived[size];
    };
    const bool counts_first = route_mtu == 0 || route_mtu > last.lanes[index].packets[1].first;
    const bool is_narrow =
        (counts_first ? arrived(1) : last.outcomes[1 - sender].lanes[index].arrived[1]) == 0 &&
        last.outcomes[sender].lanes[index].sent[1] > 0;
    if (arrived(0) + arrived(1) == 0) {
      fate.dead.push_back(last.lanes[index].label);
      continue;
    }
    if (is_narrow) fate.narrow.push_back(last.lanes[index].label);
    for (size_t size = 0; size < (is_narrow ? 1 : 2); ++size) {
      fate.sent += last.outcomes[sender].lanes[index].sent[size];
      fate.lost += last.lost(sender, index, size);
      fate.lost_at_first += first.lost(sender, index, size);
    }
  }
  // Heavy loss takes all the few packets of a path now and then.
  if (10 * fate.lost > fate.sent && fate.narrow.size() + fate.dead.size() < fate.paths) {
    fate.narrow.clear();
    if (3 * fate.lost > fate.sent) fate.dead.clear();
  }
  return fate;
}

class Reasoning {
 public:
  Reasoning(const Ends& ends, uint32_t mtu, const Observed& first, const Observed& last)
      : ends_(ends),
        mtu_(mtu),
        first_(first),
        last_(last),
        fates_{fate_of(0, first, last), fate_of(1, first, last)} {}

  Conclusion conclude() const {
    Conclusion conclusion{.sent = fates_[0].sent + fates_[1].sent,
                          .lost = fates_[0].lost + fates_[1].lost,
                          .missing_route = find_missing_route(ends_, first_)};
    const Senders dead = senders([](const Fate& fate) { return !fate.dead.empty(); });
    const Senders cut = senders([](const Fate& fate) { return fate.dead.size() == fate.paths; });
    const Senders narrow = senders([](const Fate& fate) { return !fate.narrow.empty(); });
    const uint64_t lost_at_first = fates_[0].lost_at_first + fates_[1].lost_at_first;
    std::optional<Fault>& fault = conclusion.fault;
    if (auto known = find_fault_in_tables(ends_, first_)) {
      fault = std::move(known);
    } else if (!dead.empty() && passes_in_another_class(dead)) {
      fault = class_is_dropped(dead);
    } else if (first_.outcomes[0].refusal || first_.outcomes[1].refusal || !cut.empty()) {
      fault = explain_dead_path(ends_, first_, last_, cut);
    } else if (!dead.empty()) {
      fault = some_paths_are_dead(dead);
    } else if (!narrow.empty()) {
      fault = is_narrow(narrow);
    } else if (conclusion.lost > 0 && conclusion.lost + lost_at_first > 2) {
      fault = is_lossy(conclusion);
    } else {
      look_for_another_class(conclusion);
    }
    conclusion.summary = fmt::format(
        "{} of {} probes of {} and {} B arrived{}, {}",
        format_count(conclusion.sent - conclusion.lost), format_count(conclusion.sent),
        kSmallPacket, mtu_,
        fates_[0].paths > 1 ? fmt::format(", with {} flow labels", fates_[0].paths) : "",
        fates_[1].paths > 0 ? "both ways" : "one way");
    return conclusion;
  }

 private:
  Senders senders(const auto& holds) const {
    Senders found;
    for (const size_t sender : {0U, 1U}) {
      if (fates_[sender].paths > 0 && holds(fates_[sender])) found.push_back(sender);
    }
    return found;
  }

  bool passes_in_another_class(const Senders& from) const {
    const size_t other = last_.lane_for(Varies::traffic_class);
    return other < last_.lanes.size() && std::ranges::any_of(from, [&](size_t sender) {
             return std::ranges::count(fates_[sender].dead, last_.lanes[other].label) > 0 &&
                    last_.outcomes[1 - sender].lanes[other].arrived[0] > 0;
           });
  }

  /// "on 12 of 48 flow labels, such as 2731"
  std::string share_of(const std::vector<uint32_t>& labels, size_t sender) const {
    if (labels.size() == fates_[sender].paths) return "";
    return fmt::format(" with {} of {} flow labels, such as {},", labels.size(),
                       fates_[sender].paths, labels.front());
  }

  Fault class_is_dropped(const Senders& from) const {
    const uint8_t tos = last_.lanes[0].tos;
    const uint8_t other = last_.lanes[last_.lane_for(Varies::traffic_class)].tos;
    return {.message = fmt::format("packets of class {}{} do not arrive {}", tos,
                                   share_of(fates_[from[0]].dead, from[0]), way_of(ends_, from)),
            .cause = fmt::format("something on the way drops traffic class {} (DSCP {}), and the "
                                 "same packets pass in class {}",
                                 tos, tos >> 2, other),
            .remedy = fmt::format("look for that DSCP in the QoS maps and access lists on the way; "
                                  "until then use --tos {}",
                                  other),
            .step = kByClass};
  }

  Fault some_paths_are_dead(const Senders& from) const {
    const Fate& fate = fates_[from[0]];
    return {.message = fmt::format("packets{} do not arrive {}", share_of(fate.dead, from[0]),
                                   way_of(ends_, from)),
            .cause =
                "one of several equal paths between the switches, or one cable of a bond, is "
                "dead: the same flow labels fail each time, at any size, and the others pass",
            .remedy = fmt::format("rdmascope doctor --hosts names the link; --flow-label {} shows "
                                  "it again",
                                  fate.dead.front()),
            .step = kByLabel};
  }

  Fault is_narrow(const Senders& from) const {
    const Fate& fate = fates_[from[0]];
    const size_t sizes = last_.lane_for(Varies::size);
    uint32_t largest = UINT32_MAX;
    for (const size_t sender : from) {
      uint32_t passed = 0;
      for (size_t place = 0; const auto& [size, count] : last_.lanes[sizes].packets)
        passed = last_.outcomes[1 - sender].lanes[sizes].arrived[place++] > 0 ? size : passed;
      if (last_.shows(sender, sizes)) largest = std::min(largest, passed);
    }
    const bool is_partial = fate.narrow.size() < fate.paths;
    Fault fault{
        .message = fmt::format("packets of {} B{} do not arrive {}, and small ones do", mtu_,
                               share_of(fate.narrow, from[0]), way_of(ends_, from)),
        .cause = fmt::format("{} MTU is smaller than the ports' {} B",
                             is_partial ? "on one of several equal paths, a link's" : "the path's",
                             mtu_),
        .remedy = ends_[0].addresses[0].fabric == verbs::Fabric::infiniband
                      ? "raise the MTU of the partition, in the subnet manager"
                  : is_partial ? "rdmascope doctor --hosts names that link"
                               : "raise the MTU of every switch and router on the path, or lower "
                                 "the interfaces'",
        .step = kBySize};
    for (const size_t sender : from) {
      const uint32_t route_mtu = last_.outcomes[sender].way.route_mtu;
      if (route_mtu == 0 || route_mtu > mtu_) continue;
      fault.cause += fmt::format(": the route of {} has an MTU of {}, as it was set or has learnt",
                                 title_of(ends_, sender), route_mtu);
      break;
    }
    if (largest > kSmallPacket && largest < mtu_)
      fault.remedy += fmt::format("; until then use --mtu {}", largest);
    return fault;
  }

  Fault is_lossy(const Conclusion& so_far) const {
    const Senders from =
        senders([](const Fate& fate) { return fate.lost + fate.lost_at_first > 0; });
    const uint64_t sent = from.size() == 1 ? fates_[from[0]].sent : so_far.sent;
    return {.message = fmt::format(
                "{}% of the packets are lost {} ({} of {})",
                format_number(100.0 * static_cast<double>(so_far.lost) / static_cast<double>(sent)),
                way_of(ends_, from), so_far.lost, format_count(sent)),
            .cause =
                "a link or a queue on the way loses packets at random, without any load from "
                "this run",
            .remedy =
                "rdmascope doctor --hosts names the lossy link; read the error and drop "
                "counters at both of its ends",
            .step = kByChance};
  }

  // A switch may give a class to packets that have none, and none may take one away.
  void look_for_another_class(Conclusion& conclusion) const {
    const size_t datagram = last_.lane_for(Varies::nothing_but_kind);
    if (datagram == last_.lanes.size()) return;
    const uint8_t tos = last_.lanes[datagram].tos;
    Senders from;
    uint8_t seen = 0;
    for (const size_t sender : {0U, 1U}) {
      const uint8_t its = last_.outcomes[1 - sender].lanes[datagram].tos.value_or(tos);
      if ((its | kEcnBits) == (tos | kEcnBits)) continue;
      from.push_back(sender);
      seen = its;
    }
    if (from.empty()) return;
    const std::string finding = fmt::format("packets of class {} (DSCP {}) arrive with DSCP {} {}",
                                            tos, tos >> 2, seen >> 2, way_of(ends_, from));
    if (tos <= kEcnBits) {
      conclusion.note = finding;
      return;
    }
    conclusion.fault = {
        .message = finding,
        .cause = "the class is rewritten on the way, so the traffic may get another priority",
        .remedy =
            "have the switches' ports trust DSCP; on mlx5 also read "
            "/sys/class/infiniband/*/tc/1/traffic_class",
        .step = kByClass};
  }

  const Ends& ends_;
  uint32_t mtu_;
  const Observed& first_;
  const Observed& last_;
  /// By sender.
  std::array<Fate, 2> fates_;
};

}  // namespace

bool is_flawless(const Observed& round) {
  for (size_t index = 0; index < round.lanes.size(); ++index) {
    for (size_t size = 0; size < round.lanes[index].packets.size(); ++size) {
      const uint32_t wanted = round.lanes[index].packets[size].second;
      const auto lacks = [&](const Outcome& end) {
        return end.lanes[index].arrived[size] < wanted;
      };
      if (round.varies[index] == Varies::label && std::ranges::any_of(round.outcomes, lacks))
        return false;
    }
  }
  return true;
}

Conclusion conclude(const Ends& ends, uint32_t mtu, const Observed& first, const Observed& last) {
  return Reasoning(ends, mtu, first, last).conclude();
}

}  // namespace rdmascope::experiments
