#pragma once

#include <arpa/inet.h>
#include <fmt/format.h>

#include <deque>
#include <future>
#include <mutex>
#include <set>

#include "ports/pairing.h"
#include "wire/socket.h"

// Two hosts whose ports are tables, on cables that are lists, with a real control connection.
namespace rdmascope::played {

inline host::Address address(const std::string& text) {
  return host::Address::parse(text).value_or(host::Address::any(AF_INET));
}

inline PortOffer roce(const std::string& port, const std::string& ipv4, double gigabits) {
  PortOffer offer{.port = port, .line_rate = gigabits * 1e9, .address = address(ipv4)};
  inet_pton(AF_INET6, ("::ffff:" + ipv4).c_str(), &offer.gid);
  return offer;
}

inline PortOffer infiniband(const std::string& port, uint16_t lid, double gigabits,
                            std::vector<uint16_t> keys = {0xffff}) {
  PortOffer offer{.port = port,
                  .fabric = verbs::Fabric::infiniband,
                  .line_rate = gigabits * 1e9,
                  .lid = lid,
                  .partition_keys = std::move(keys)};
  inet_pton(AF_INET6, fmt::format("fe80::{:x}", lid).c_str(), &offer.gid);
  return offer;
}

/// Carries probes between the ports that are on one switch.
class Cables {
 public:
  void plug(const PortOffer& port, int to_switch) { switches_[port.title()] = to_switch; }
  bool joins(const PortOffer& one, const PortOffer& other) const {
    return switches_.contains(one.title()) && switches_.contains(other.title()) &&
           switches_.at(one.title()) == switches_.at(other.title());
  }

  std::unique_ptr<ProbeSocket> open(const PortOffer& port) {
    const std::lock_guard lock(mutex_);
    opened.insert(port.title());
    return std::make_unique<Socket>(*this, port);
  }

  /// Read these once both ends have finished.
  std::set<std::string> opened;
  std::multiset<std::string> sent_to;

 private:
  class Socket final : public ProbeSocket {
   public:
    Socket(Cables& cables, PortOffer port) : cables_(cables), port_(std::move(port)) {}
    uint32_t number() const override { return 1; }
    bool send(const PortOffer& to, uint32_t /*number*/, std::string_view secret) override {
      const std::lock_guard lock(cables_.mutex_);
      cables_.sent_to.insert(to.title());
      if (cables_.joins(port_, to))
        cables_.queues_[to.title()].push_back({std::string(secret), port_.gid, port_.lid});
      return true;
    }
    std::optional<Arrival> receive() override {
      const std::lock_guard lock(cables_.mutex_);
      auto& queue = cables_.queues_[port_.title()];
      if (queue.empty()) return {};
      const Arrival arrival = queue.front();
      queue.pop_front();
      return arrival;
    }

   private:
    Cables& cables_;
    PortOffer port_;
  };

  std::mutex mutex_;
  std::map<std::string, int> switches_;
  std::map<std::string, std::deque<ProbeSocket::Arrival>> queues_;
};

/// Every /24 is a link, and there are no gateways. The server is a bare one.
struct Hosts {
  PortSource source_for(PortOffers& offers, DownPorts& down, const char* id) {
    return {
        .survey =
            [&offers, &down](const std::string& /*devices*/) {
              return Survey{offers, down};
            },
        .open_socket = [this](const PortOffer& port,
                              std::optional<uint16_t> /*partition*/) { return cables.open(port); },
        .network_id = id,
        .reach_of =
            [this](const host::InterfaceAddress& from, const host::Address& to) {
              for (const PortOffer& own : client_ports) {
                if (own.address && own.address->same_host(to)) return host::Reach::local;
              }
              const auto subnet = [](const host::Address& one) {
                return one.host().substr(0, one.host().rfind('.'));
              };
              return subnet(from.address) == subnet(to) ? host::Reach::on_link
                                                        : host::Reach::unrouted;
            }};
  }

  void add(const PortOffer& of_client, const PortOffer& of_server, int on_switch) {
    cables.plug(client_ports.emplace_back(of_client), on_switch);
    cables.plug(server_ports.emplace_back(of_server), on_switch);
  }

  void connect(const std::string& from, const std::string& to) {
    client.control_local = server.control_remote = address(from);
    client.control_remote = server.control_local = address(to);
  }

  std::future<ChosenPorts> serve() {
    return std::async(std::launch::async, [this] {
      return answer_port_choice(
          to_client, [](const host::Address& /*target*/) { return false; }, server, &last_choice,
          stop);
    });
  }

  /// The client's view, and the server's.
  std::pair<ChosenPorts, ChosenPorts> choose() {
    auto served = serve();
    ChosenPorts chosen = choose_ports_with(to_server, client, parameters, stop);
    return {std::move(chosen), served.get()};
  }

  Cables cables;
  PortOffers client_ports;
  PortOffers server_ports;
  DownPorts down_on_client;
  DownPorts down_on_server;
  PortSource client = source_for(client_ports, down_on_client, "client");
  PortSource server = source_for(server_ports, down_on_server, "server");
  Json parameters = Json::object();
  LastChoice last_choice;
  Stop stop{Interrupt::never()};
  std::pair<Descriptor, Descriptor> ends = wire::socket_pair();
  wire::Channel to_server{std::move(ends.first), "the server", 1min, {}, stop.interrupt()};
  wire::Channel to_client{std::move(ends.second), "the client", 1min, {}, stop.interrupt()};
};

}  // namespace rdmascope::played
