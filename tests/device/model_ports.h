#pragma once

#include <rdma/rdma_cma.h>

#include <optional>

#include "../adapter/port.h"

/// The adapter model's InfiniBand ports, as the kernel's connection manager knows them: each is an
/// IP address for each of its partitions, on its host's Soft-RoCE device.
namespace rdmascope::test_device::model_ports {

using adapter::Port;

/// Of all hosts. There are none unless the program runs on the model.
const std::vector<Port>& all();
bool is_own(const Port& port);

/// The index of the partition that `key` names, a full membership first.
std::optional<uint16_t> index_of(const Port& port, uint16_t key);
/// Whether `peer` gets what `port` sends with `key`.
bool reaches(const Port& port, const Port& peer, uint16_t key);

in_addr address_of(const Port& port, uint16_t key);
/// An address that resolves and leads to no host.
in_addr nowhere();
/// Null if the address is no port's.
const Port* port_at(const sockaddr& address);
/// The key of the partition that one of the port's addresses is in.
uint16_t key_at(const Port& port, in_addr address);

/// Gives an id that the kernel has bound to a port's address that port's device.
void attach(rdma_cm_id& id);

}  // namespace rdmascope::test_device::model_ports
