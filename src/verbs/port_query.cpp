// Reading the ports of an open device.

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "verbs/gid_table.h"
#include "verbs/line_rate.h"
#include "verbs/newer_calls.h"
#include "verbs/port.h"

namespace rdmascope::verbs {
namespace {

std::vector<std::vector<Gid>> read_gid_tables(const Device& device,
                                              const std::vector<Port>& ports) {
  std::vector<std::vector<Gid>> tables(ports.size());
  size_t capacity = 0;
  for (const Port& port : ports) {
    const auto length = static_cast<uint32_t>(port.attributes.gid_tbl_len);
    if (!newer::kQueryGidTable) tables.at(port.number - 1) = gids_in_sysfs(port, length);
    capacity += length;
  }
  if (!newer::kQueryGidTable) return tables;
  std::vector<ibv_gid_entry> entries(std::max<size_t>(capacity, 1));
  const ssize_t count = newer::kQueryGidTable(&device.context(), entries.data(), entries.size(), 0,
                                              sizeof(ibv_gid_entry));
  if (count < 0) {
    throw call_error("could not read the GID table", "ibv_query_gid_table",
                     count == -1 ? errno : static_cast<int>(-count));
  }
  for (const ibv_gid_entry& entry : std::span(entries).first(static_cast<size_t>(count))) {
    tables.at(entry.port_num - 1)
        .push_back({entry.gid_index, entry.gid, static_cast<ibv_gid_type>(entry.gid_type),
                    interface_named(entry.ndev_ifindex)});
  }
  return tables;
}

// Gives the lanes' speed. rdma-core 49 put active_speed_ex after the last field of earlier headers,
// and fills it if it is given the room.
uint32_t read_attributes(ibv_context& context, Port& port) {
  constexpr size_t kSpeedExAt = offsetof(ibv_port_attr, port_cap_flags2) + sizeof(uint32_t);
  struct {
    ibv_port_attr attributes;
    uint32_t room;
  } longer{};
  verbs_context* extended = verbs_get_ctx_op(&context, query_port);
  require(extended != nullptr
              ? extended->query_port(&context, port.number, &longer.attributes, sizeof longer)
              : ibv_query_port(&context, port.number, &longer.attributes),
          "read a port's state", "ibv_query_port");
  port.attributes = longer.attributes;
  uint32_t speed = 0;
  std::memcpy(&speed, reinterpret_cast<const std::byte*>(&longer) + kSpeedExAt, sizeof speed);
  return speed != 0 ? speed : port.attributes.active_speed;
}

std::vector<uint16_t> read_partition_keys(ibv_context& context, const Port& port) {
  std::vector<uint16_t> keys;
  for (size_t index = 0; index < port.attributes.pkey_tbl_len && index < keys.size() + kLongestGap;
       ++index) {
    __be16 wire = 0;
    require(ibv_query_pkey(&context, port.number, static_cast<int>(index), &wire),
            "read a partition key", "ibv_query_pkey");
    if (partition_of(be16toh(wire)) == 0) continue;
    keys.resize(index);
    keys.push_back(be16toh(wire));
  }
  return keys;
}

}  // namespace

std::vector<Port> ports_of(const Device& device) {
  ibv_context& context = device.context();
  std::vector<Port> ports;
  std::vector<uint32_t> speeds;
  for (unsigned number = 1; number <= device.limits().phys_port_cnt; ++number) {
    Port& port =
        ports.emplace_back(Port{.device = device.name(),
                                .number = static_cast<uint8_t>(number),
                                .is_iwarp = context.device->transport_type == IBV_TRANSPORT_IWARP,
                                .limits = device.limits()});
    speeds.push_back(read_attributes(context, port));
  }
  std::vector<std::vector<Gid>> tables = read_gid_tables(device, ports);
  const auto locals = host::interface_addresses();
  for (size_t index = 0; index < ports.size(); ++index) {
    Port& port = ports[index];
    adopt_gids(port, std::move(tables[index]), *context.device, locals);
    if (port.fabric() == Fabric::infiniband && port.is_active())
      port.partition_keys = read_partition_keys(context, port);
    // A bond's lanes are one member's.
    const bool is_bond = port.device.find("bond") != std::string::npos;
    port.line_rate = line_rate_from(
        port.fabric(), {.effective = effective_rate(context, port.number),
                        .of_interface = rate_of_interface(port.interface),
                        .of_lanes = rate_of_lanes(port.attributes.active_width, speeds[index]),
                        .has_true_lanes = port.driver() == Driver::mlx5 && !is_bond});
  }
  return ports;
}

}  // namespace rdmascope::verbs
