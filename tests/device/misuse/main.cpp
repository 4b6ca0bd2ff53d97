// Breaks the rule that its argument names, to show that the test device or the adapter model
// notices. It prints what it saw, and cleans up nothing.

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string_view>

namespace {

constexpr int kSlots = 4;
constexpr uint32_t kMessageBytes = 8;

template <class Condition>
void await(Condition done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) std::exit(1);
  }
}

/// An RC QP that is connected to itself.
struct Loop {
  ibv_context* context = ibv_open_device(ibv_get_device_list(nullptr)[0]);
  ibv_pd* pd = ibv_alloc_pd(context);
  ibv_comp_channel* channel = ibv_create_comp_channel(context);
  ibv_cq_init_attr_ex cq_init{kSlots - 1, nullptr, channel, 0, 0, 0, 0, nullptr};
  ibv_cq_ex* extended_cq = ibv_create_cq_ex(context, &cq_init);
  ibv_cq* cq = ibv_cq_ex_to_cq(extended_cq);
  alignas(8) uint8_t memory[256] = {};
  ibv_mr* mr = ibv_reg_mr(pd, memory, sizeof memory, 0xf);
  ibv_qp* qp = nullptr;

  void connect(uint8_t read_depth = 1) {
    ibv_qp_init_attr_ex init{};
    init.send_cq = init.recv_cq = cq;
    init.cap = {kSlots, 1, 1, 1, 16};
    init.qp_type = IBV_QPT_RC;
    init.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    init.pd = pd;
    init.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;
    qp = ibv_create_qp_ex(context, &init);
    if (qp == nullptr) std::exit(3);
    ibv_qp_attr attr{};
    attr.qp_access_flags = 0xf;
    attr.port_num = attr.ah_attr.port_num = attr.ah_attr.is_global = 1;
    attr.ah_attr.grh.sgid_index = attr.ah_attr.grh.hop_limit = 1;
    ibv_query_gid(context, 1, 1, &attr.ah_attr.grh.dgid);
    attr.path_mtu = IBV_MTU_1024;
    attr.dest_qp_num = qp->qp_num;
    attr.max_rd_atomic = attr.max_dest_rd_atomic = read_depth;
    move(attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    move(attr, IBV_QPS_RTR,
         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
             IBV_QP_MIN_RNR_TIMER);
    move(attr, IBV_QPS_RTS,
         IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
             IBV_QP_MAX_QP_RD_ATOMIC);
  }

  void move(ibv_qp_attr& attr, ibv_qp_state state, int mask) const {
    attr.qp_state = state;
    ibv_modify_qp(qp, &attr, mask | IBV_QP_STATE);
  }

  /// Works between the start of the memory and `remote_offset`.
  void post(ibv_wr_opcode opcode, unsigned flags, uint32_t bytes = kMessageBytes,
            size_t remote_offset = 128) {
    if (qp == nullptr) connect();
    const auto start = reinterpret_cast<uintptr_t>(memory);
    ibv_sge range{start, bytes, mr->lkey};
    ibv_send_wr request{};
    request.sg_list = &range;
    request.num_sge = 1;
    request.opcode = opcode;
    request.send_flags = flags;
    request.wr.rdma = {start + remote_offset, mr->rkey};
    ibv_send_wr* refused = nullptr;
    ibv_post_send(qp, &request, &refused);
  }

  void await_completion() {
    ibv_wc completion{};
    await([&] { return ibv_poll_cq(cq, 1, &completion) != 0; });
    std::printf("status %d, opcode %d, local %02x, remote %02x\n", completion.status,
                completion.opcode, memory[3], memory[128 + 3]);
  }

  void transfer(ibv_wr_opcode opcode) {
    post(opcode, IBV_SEND_SIGNALED);
    await_completion();
  }
};

void overfill(Loop& loop, unsigned flags) {
  for (int i = 0; i <= kSlots; ++i) loop.post(IBV_WR_RDMA_WRITE, flags);
}

void write_through_extended_calls(Loop& loop) {
  loop.connect();
  const auto start = reinterpret_cast<uintptr_t>(loop.memory);
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(loop.qp);
  ibv_wr_start(qp);
  for (qp->wr_id = 1; qp->wr_id <= 2; ++qp->wr_id) {
    qp->wr_flags = qp->wr_id == 2 ? IBV_SEND_SIGNALED : 0;
    ibv_wr_rdma_write(qp, loop.mr->rkey, start + 128);
    ibv_wr_set_sge(qp, loop.mr->lkey, start, kMessageBytes);
  }
  ibv_wr_complete(qp);
  ibv_poll_cq_attr attr{};
  await([&] { return ibv_start_poll(loop.extended_cq, &attr) == 0; });
  std::printf("id %d, opcode %d, remote %02x\n", static_cast<int>(loop.extended_cq->wr_id),
              ibv_wc_read_opcode(loop.extended_cq), loop.memory[128 + 3]);
  ibv_end_poll(loop.extended_cq);
}

void hold_cq_event(Loop& loop) {
  ibv_req_notify_cq(loop.cq, 0);
  loop.transfer(IBV_WR_RDMA_WRITE);
  void* user_data = nullptr;
  ibv_get_cq_event(loop.channel, &loop.cq, &user_data);
  ibv_destroy_qp(loop.qp);
  ibv_destroy_cq(loop.cq);
}

/// Writes an empty WRITE straight into mlx5's send queue, after one that libmlx5 has rung for.
void write_wqe(Loop& loop, bool rings) {
  loop.transfer(IBV_WR_RDMA_WRITE);
  mlx5dv_qp direct{};
  mlx5dv_obj object{.qp = {loop.qp, &direct}};
  if (mlx5dv_init_obj(&object, MLX5DV_OBJ_QP) != 0) std::exit(3);
  auto* control = static_cast<mlx5_wqe_ctrl_seg*>(direct.sq.buf) + 64 / sizeof(mlx5_wqe_ctrl_seg);
  mlx5dv_set_ctrl_seg(control, 1, MLX5_OPCODE_RDMA_WRITE, 0, loop.qp->qp_num,
                      MLX5_WQE_CTRL_CQ_UPDATE, 2, 0, 0);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  direct.dbrec[MLX5_SND_DBR] = htobe32(2);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (rings) {
    *static_cast<volatile uint64_t*>(direct.bf.reg) = *reinterpret_cast<uint64_t*>(control);
    loop.await_completion();
  }
  ibv_destroy_qp(loop.qp);
}

/// Two QPs fill a CQ that nobody polls, until the adapter says so.
void overrun_cq(Loop& loop) {
  for (int qps = 0; qps < 2; ++qps) {
    loop.connect();
    overfill(loop, IBV_SEND_SIGNALED);
  }
  ibv_async_event event{};
  if (ibv_get_async_event(loop.context, &event) == 0)
    std::printf("%s\n", ibv_event_type_str(event.event_type));
}

void write_beyond_region(Loop& loop) {
  loop.post(IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED, kMessageBytes, sizeof loop.memory - 1);
  loop.await_completion();
}

rdma_cm_id* resolved_id(rdma_cm_event** event) {
  rdma_cm_id* id = nullptr;
  rdma_create_id(rdma_create_event_channel(), &id, nullptr, RDMA_PS_TCP);
  sockaddr_in address{AF_INET, 0, {htonl(0xc0000201)}, {}};  // The lab's own 192.0.2.1.
  rdma_resolve_addr(id, nullptr, reinterpret_cast<sockaddr*>(&address), 1000);
  rdma_get_cm_event(id->channel, event);
  std::printf("%s\n", rdma_event_str((*event)->event));
  return id;
}

void hold_cm_event(Loop&) {
  rdma_cm_event* event = nullptr;
  rdma_destroy_id(resolved_id(&event));
}

void overfill_private_data(Loop& loop) {
  rdma_cm_event* event = nullptr;
  rdma_conn_param parameters{};
  parameters.private_data = loop.memory;
  parameters.private_data_len = 57;
  rdma_connect(resolved_id(&event), &parameters);
}

void destroy_wq_under_table(Loop& loop) {
  ibv_wq_init_attr init{nullptr, IBV_WQT_RQ, 1, 1, loop.pd, loop.cq, 0, 0};
  ibv_wq* wq = ibv_create_wq(loop.context, &init);
  ibv_rwq_ind_table_init_attr table{0, &wq, 0};
  ibv_create_rwq_ind_table(loop.context, &table);
  ibv_destroy_wq(wq);
}

void open_xrcd_without_file(Loop& loop) {
  ibv_xrcd_init_attr init{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1, 0};
  ibv_open_xrcd(loop.context, &init);
}

void steer_to_connected_qp(Loop& loop) {
  loop.connect();
  ibv_flow_attr rule{0, IBV_FLOW_ATTR_SNIFFER, sizeof rule, 0, 0, 1, 0};
  ibv_create_flow(loop.qp, &rule);
}

const std::map<std::string_view, void (*)(Loop&)> kActs = {
    {"write", [](Loop& loop) { loop.transfer(IBV_WR_RDMA_WRITE); }},
    {"read", [](Loop& loop) { loop.transfer(IBV_WR_RDMA_READ); }},
    {"write-extended", write_through_extended_calls},
    {"send-slots", [](Loop& loop) { overfill(loop, 0); }},
    {"cq-overrun", [](Loop& loop) { overfill(loop, IBV_SEND_SIGNALED); }},
    {"cq-overrun-for-real", overrun_cq},
    {"doorbell", [](Loop& loop) { write_wqe(loop, true); }},
    {"no-doorbell", [](Loop& loop) { write_wqe(loop, false); }},
    {"beyond-region", write_beyond_region},
    {"inline", [](Loop& loop) { loop.post(IBV_WR_RDMA_WRITE, IBV_SEND_INLINE, 17); }},
    {"atomic", [](Loop& loop) { loop.post(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8, 129); }},
    {"read-depth", [](Loop& loop) { loop.connect(17); }},
    {"order", [](Loop& loop) { ibv_dealloc_pd(loop.pd); }},
    {"cq-event", hold_cq_event},
    {"cm-event", hold_cm_event},
    {"private-data", overfill_private_data},
    {"wq-order", destroy_wq_under_table},
    {"xrcd", open_xrcd_without_file},
    {"flow", steer_to_connected_qp},
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || !kActs.contains(argv[1])) return 2;
  static Loop loop;  // Not on the stack: the device may still write to it while the process exits.
  kActs.at(argv[1])(loop);
}
