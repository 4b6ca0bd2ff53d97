#pragma once

#include "subnet.h"

/// What the verbs show of a played InfiniBand port, and how its addresses become Soft-RoCE's.
namespace rdmascope::test_device::infiniband {

/// The played port of `context`, if the program itself is calling. The libraries see Soft-RoCE.
const subnet::Port* seen_by_program(const ibv_context* context);

void describe(const subnet::Port& port, ibv_port_attr& attr);
ibv_gid_entry gid_entry(const subnet::Port& port);

/// Each checks its attributes, turns them into Soft-RoCE's, and returns 0 or the errno.
int translate(ibv_context& context, ibv_ah_attr& address, uint16_t key = subnet::kDefaultKey);
int translate(ibv_qp& qp, ibv_qp_attr& attr, int mask);
void forget(const ibv_qp& qp);

/// Before a request is posted: a slow port waits, and a datagram keeps to its QP's partition.
void prepare_send(const ibv_qp& qp, ibv_send_wr& request);

/// Together they give a received datagram its sender's LID, and a GRH with both ends' GIDs.
void note_receive(const ibv_qp& qp, const ibv_recv_wr& request);
void present(const ibv_qp& qp, ibv_wc& completion);

}  // namespace rdmascope::test_device::infiniband
