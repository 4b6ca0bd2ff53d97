#include "traffic/protocol.h"

#include <endian.h>

#include <algorithm>
#include <cstring>

#include "verbs/join.h"

namespace rdmascope::traffic {

Error protocol_error(std::string what) {
  return Error({.message = "the peer sent something that does not fit this run",
                .cause = std::move(what),
                .remedy = "use the same version of rdmascope on both ends"});
}

std::vector<uint64_t> read_numbers(const Json& sent, size_t count) {
  if (!sent.is_array() || sent.size() != count ||
      !std::ranges::all_of(sent, &Json::is_number_unsigned)) {
    throw protocol_error("a list does not have a number for each QP");
  }
  return sent.get<std::vector<uint64_t>>();
}

void announce_listener(Session& session, const cm::Acceptor& acceptor) {
  const std::string host = session.endpoint().cm_address().host();
  // An interface's name means nothing on another host.
  session.channel().send("listener",
                         {{"address", host.substr(0, host.find('%'))}, {"port", acceptor.port()}});
}

host::Address hear_listener(Session& session, size_t peer) {
  const Json heard = session.channel(peer).receive("listener", session.stop());
  const auto address = host::Address::parse(heard.at("address").get<std::string>());
  if (!address) throw protocol_error("its listener has no address");
  return address->on_interface(host::interface_of(session.endpoint().cm_address()))
      .with_port(heard.at("port").get<uint16_t>());
}

cm::LinkSettings link_settings(const Session& session, const verbs::PathOptions& path) {
  return {.path = path,
          .required_gid_index = session.common().port.gid_index,
          .min_rnr_timer = verbs::kNotReadyTimer,
          .timeout = session.common().timeout};
}

std::string encode_index(uint32_t index) {
  const uint32_t wire = htobe32(index);
  return {reinterpret_cast<const char*>(&wire), sizeof wire};
}

uint32_t decode_index(std::string_view private_data) {
  uint32_t wire = UINT32_MAX;
  if (private_data.size() >= sizeof wire) std::memcpy(&wire, private_data.data(), sizeof wire);
  return be32toh(wire);
}

}  // namespace rdmascope::traffic
