#include "experiments/experiments.h"

#include "experiments/conclusion.h"

namespace rdmascope::experiments {
namespace {

/// With these, one dead path of eight is missed in 1 case of 600.
constexpr uint32_t kLabels = 48;
constexpr uint32_t kSmallPacketsOfOnePath = 128;
constexpr uint32_t kFewPackets = 8;
constexpr uint32_t kLargePackets = 2;
constexpr size_t kMostOtherAddresses = 6;
/// The first round only shows whether there is anything to confirm.
constexpr Duration kFirstPatience = 100ms;
/// DSCP 26, on which most lossless fabrics carry RoCE.
constexpr uint8_t kUsualClass = 104;

class Examination {
 public:
  Examination(const Bench& bench, const Scope& scope)
      : bench_(bench),
        scope_(scope),
        ends_(meet(bench)),
        mtu_(bench.path.agree_mtu(ends_[0].port.mtu_bytes, ends_[1].port.mtu_bytes)) {}

  Conclusion conclude() {
    Observed first = on_each_label();
    if (is_roce())
      add(first, Varies::nothing_but_kind, few_like(first.lanes[0])).kind = Lane::Kind::datagram;
    run(first, kFirstPatience);
    Observed last = first;
    if (!is_flawless(first)) {
      last = with_one_thing_varied(first);
      if (!last.lanes.empty()) run(last, scope_.patience);
    }
    bench_.channel.send(Round());
    return experiments::conclude(ends_, mtu_, first, last);
  }

 private:
  bool is_roce() const { return bench_.endpoint.port.is_roce(); }

  static Lane& add(Observed& round, Varies varies, const Lane& lane) {
    round.varies.push_back(varies);
    return round.lanes.emplace_back(lane);
  }
  static Lane few_like(Lane lane) {
    lane.packets = {{kSmallPacket, kFewPackets}};
    return lane;
  }

  Observed on_each_label() const {
    const uint32_t labels = is_roce() && !scope_.only_label ? kLabels : 1;
    Lane lane{
        bench_.endpoint.port.is_efa() ? Lane::Kind::datagram : Lane::Kind::connected,
        scope_.only_label.value_or(scope_.first_label),
        bench_.path.tos.value_or(0),
        {},
        {{kSmallPacket, labels > 1 ? kFewPackets : kSmallPacketsOfOnePath}, {mtu_, kLargePackets}}};
    Observed round;
    for (uint32_t count = 1; count <= labels; ++count) {
      // Switches hash poorly on numbers that follow each other.
      if (labels > 1 && (count > 1 || lane.label == 0)) lane.label = count * 2731 % (1 << 14);
      add(round, Varies::label, lane);
    }
    return round;
  }

  Observed with_one_thing_varied(const Observed& first) const {
    Observed round;
    round.outcomes = first.outcomes;
    // A neighbour that has not answered would only cost another second.
    const bool has_joined = !first.outcomes[0].refusal && !first.outcomes[1].refusal;
    std::optional<size_t> worst;
    uint32_t least = UINT32_MAX;
    for (size_t index = 0; has_joined && index < first.lanes.size(); ++index) {
      add(round, first.varies[index], first.lanes[index]);
      if (first.varies[index] != Varies::label) continue;
      for (const Outcome& end : first.outcomes) {
        const std::vector<uint32_t>& arrived = end.lanes[index].arrived;
        if (const uint32_t merit = arrived[0] + kSmallPacketsOfOnePath * arrived[1];
            merit < least) {
          least = merit;
          worst = index;
        }
      }
    }
    const auto& [client, server] = first.outcomes;
    if (!has_joined && bench_.endpoint.gid.address().family() == AF_INET &&
        (client.way.neighbour == server.way.hardware_address ||
         server.way.neighbour == client.way.hardware_address))
      add(round, Varies::direction, kBroadcastLane);
    const Lane example = first.lanes[worst.value_or(0)];
    if (has_joined) {
      Lane& sizes = add(round, Varies::size, few_like(example));
      for (uint32_t size = 256; size < mtu_; size *= 2)
        sizes.packets.emplace_back(size, kLargePackets);
    }
    if (has_joined && is_roce()) {
      add(round, Varies::traffic_class, example).tos = example.tos == 0 ? kUsualClass : 0;
      add(round, Varies::protocol, few_like(example)).kind = Lane::Kind::plain_udp;
    }
    if (is_roce()) vary_addresses(example, round);
    return round;
  }

  void vary_addresses(const Lane& example, Observed& round) const {
    size_t added = 0;
    for (uint32_t own = 0; own < bench_.addresses.size(); ++own) {
      for (uint32_t peer = own == 0 ? 1 : 0; peer < ends_[1].addresses.size(); ++peer) {
        const PortOffer& from = bench_.addresses[own];
        const PortOffer& to = ends_[1].addresses[peer];
        // No job goes by link-local addresses.
        if (!from.address || !to.address || from.is_link_local() || to.is_link_local() ||
            host::reach_of({from.interface, *from.address}, *to.address) >
                host::Reach::through_gateway ||
            added++ >= kMostOtherAddresses)
          continue;
        add(round, Varies::address, few_like(example)).addresses = {own, peer};
      }
    }
  }

  void run(Observed& observed, Duration patience) const {
    const Round round{observed.lanes, patience};
    bench_.channel.send(round);
    std::array outcomes{run_round(bench_, ends_, round), Outcome()};
    outcomes[1] = bench_.channel.receive<Outcome>(bench_.stop);
    wire::require_length(outcomes[1].lanes, round.lanes.size());
    for (size_t index = 0; const LaneCounts& counts : outcomes[1].lanes) {
      wire::require_length(counts.sent, round.lanes[index].packets.size());
      wire::require_length(counts.arrived, round.lanes[index++].packets.size());
    }
    observed.outcomes = std::move(outcomes);
  }

  const Bench& bench_;
  const Scope& scope_;
  const Ends ends_;
  const uint32_t mtu_;
};

}  // namespace

Conclusion examine(const Bench& bench, const Scope& scope) {
  return Examination(bench, scope).conclude();
}

void assist(const Bench& bench) {
  const Ends ends = meet(bench);
  for (auto round = bench.channel.receive<Round>(bench.stop); !round.lanes.empty();
       round = bench.channel.receive<Round>(bench.stop))
    bench.channel.send(run_round(bench, ends, round));
}

PortOffers addresses_beside(const PortOffer& chosen, const PortOffers& offers) {
  PortOffers addresses{chosen};
  std::ranges::copy_if(offers, std::back_inserter(addresses), [&](const PortOffer& other) {
    return other.port == chosen.port && other.gid_index != chosen.gid_index;
  });
  return addresses;
}

}  // namespace rdmascope::experiments
