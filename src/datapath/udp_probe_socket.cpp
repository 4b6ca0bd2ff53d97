#include <sys/socket.h>

#include <array>

#include "datapath/probe_socket.h"

namespace rdmascope::datapath {
namespace {

class UdpProbeSocket final : public ProbeSocket {
 public:
  UdpProbeSocket(const host::Address& address, std::string interface)
      : interface_(std::move(interface)),
        socket_(socket(address.family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
    // Before Linux 5.7 only root may name the interface, and the address must then do.
    setsockopt(socket_.get(), SOL_SOCKET, SO_BINDTODEVICE, interface_.data(),
               static_cast<socklen_t>(interface_.size()));
    const host::Address own = address.on_interface(interface_).with_port(0);
    if (!socket_ || bind(socket_.get(), own.get(), own.size()) != 0)
      throw call_error("could not open a socket for probes", "bind");
  }

  uint32_t number() const override {
    const auto bound = host::Address::local_end(socket_.get());
    return bound ? bound->port() : 0;
  }

  bool send(const PortOffer& to, uint32_t number, std::string_view secret) override {
    if (!to.address) return false;
    const host::Address target =
        to.address->on_interface(interface_).with_port(static_cast<uint16_t>(number));
    return sendto(socket_.get(), secret.data(), secret.size(), 0, target.get(), target.size()) > 0;
  }

  std::optional<Arrival> receive() override {
    std::array<char, kProbeBytes> bytes{};
    sockaddr_in6 sender{};
    socklen_t size = sizeof sender;
    const ssize_t count = recvfrom(socket_.get(), bytes.data(), bytes.size(), 0,
                                   reinterpret_cast<sockaddr*>(&sender), &size);
    if (count < 0) return {};
    return Arrival{.secret = {bytes.data(), static_cast<size_t>(count)},
                   .address = host::Address::from(reinterpret_cast<const sockaddr&>(sender))};
  }

 private:
  std::string interface_;
  Descriptor socket_;
};

}  // namespace

std::unique_ptr<ProbeSocket> open_udp_probe_socket(const PortOffer& own) {
  return std::make_unique<UdpProbeSocket>(own.address.value_or(host::Address::any(AF_INET)),
                                          own.interface);
}

}  // namespace rdmascope::datapath
