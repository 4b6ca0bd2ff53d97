#pragma once

#include <rdma/rdma_cma.h>

/// rdma_cm over AF_IB on the adapter model's ports. The kernel makes the handshake, between the IP
/// addresses that stand for them, and the model carries the data. Whatever is not on such a port
/// passes unchanged. Those that return an int give 0, or -1 with errno set.
namespace rdmascope::test_device::infiniband_cm {

int bind(rdma_cm_id& id, sockaddr* address);
int resolve(rdma_cm_id& id, sockaddr* source, sockaddr* destination, int timeout_ms);
int connect(rdma_cm_id& id, rdma_conn_param* parameters);

/// Each turns what the kernel gave into what it would give on InfiniBand.
void present(rdma_cm_event& event);
void present(const rdma_cm_id& id, ibv_qp_attr& attr, int mask);

/// How many more bytes of private data this id's request takes than one with an IP address.
int more_private_bytes(const rdma_cm_id& id);

}  // namespace rdmascope::test_device::infiniband_cm
