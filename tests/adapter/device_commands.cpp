// What a ConnectX-7 says of itself, and its pages of doorbells.

#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <sys/mman.h>
#include <unistd.h>

#include "command.h"

namespace rdmascope::adapter {
namespace {

ib_uverbs_gid_entry gid_entry(const Command& command, uint32_t index) {
  const Port& port = command.port();
  const ibv_gid& gid = port.gids[index];
  // Each address is there twice.
  const auto roce_type = index % 2 == 0 ? IB_UVERBS_GID_TYPE_ROCE_V1 : IB_UVERBS_GID_TYPE_ROCE_V2;
  return {.gid = {gid.global.subnet_prefix, gid.global.interface_id},
          .gid_index = index,
          .port_num = 1,
          .gid_type = port.is_roce ? roce_type : IB_UVERBS_GID_TYPE_IB,
          .netdev_ifindex = port.is_roce ? command.context().interface_index : 0};
}

}  // namespace

void get_context(Command& command) {
  const mlx5_ib_alloc_ucontext_resp response{
      .qp_tab_size = 1 << 17,
      .bf_reg_size = 512,
      .tot_bfregs = 0,  // UARs are allocated on demand.
      .cache_line_size = 64,
      .max_sq_desc_sz = 1024,
      .max_rq_desc_sz = 512,
      .max_send_wqebb = kMostWorkRequests,
      .max_recv_wr = kMostWorkRequests,
      .max_srq_recv_wr = kMostWorkRequests,
      .num_ports = 1,
      .comp_mask = command.port().ece != 0 ? unsigned{MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_ECE} : 0U,
      .response_length = command.room(UVERBS_ATTR_UHW_OUT, sizeof response),
      .cqe_version = 1,
      .cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE | MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
      .log_uar_size = 12,
      .num_uars_per_page = 1};
  command.out(UVERBS_ATTR_UHW_OUT, response);
  command.out(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS,
              static_cast<uint32_t>(sysconf(_SC_NPROCESSORS_ONLN)));
  command.out(UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT,
              uint64_t{IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS});
}

void query_device(Command& command) {
  require(command.has(UVERBS_ATTR_CORE_OUT), ENOSPC);  // So libibverbs probes for the ioctl.
  constexpr uint32_t kAbilities = IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR |
                                  IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
                                  IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_MEM_WINDOW |
                                  IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  const ib_uverbs_ex_query_device_resp response{
      .base = {.fw_ver = uint64_t{28} << 32 | 39 << 16 | 1002,
               .node_guid = htobe64(command.port().guid),
               .sys_image_guid = htobe64(command.port().guid),
               .max_mr_size = UINT64_MAX,
               .page_size_cap = ~uint64_t{kPageBytes - 1},
               .vendor_id = 0x02c9,
               .vendor_part_id = 4129,
               .max_qp = 1 << 17,
               .max_qp_wr = kMostWorkRequests,
               .device_cap_flags = kAbilities,
               .max_sge = 30,
               .max_sge_rd = 30,
               .max_cq = 1 << 24,
               .max_cqe = kMostCqes,
               .max_mr = 1 << 24,
               .max_pd = 1 << 23,
               .max_qp_rd_atom = kReadDepth,
               .max_res_rd_atom = kReadDepth << 17,
               .max_qp_init_rd_atom = kReadDepth,
               .atomic_cap = IBV_ATOMIC_HCA,
               .max_mw = 1 << 24,
               .max_ah = INT32_MAX,
               .max_srq = 1 << 23,
               .max_srq_wr = kMostWorkRequests - 1,
               .max_srq_sge = 31,
               .max_pkeys = static_cast<uint16_t>(command.port().keys.size()),
               .local_ca_ack_delay = 16,
               .phys_port_cnt = 1},
      .response_length = command.room(UVERBS_ATTR_CORE_OUT, sizeof response),
      .timestamp_mask = INT64_MAX,
      .hca_core_clock = 1'000'000,
      .device_cap_flags_ex = kAbilities};
  command.out(UVERBS_ATTR_CORE_OUT, response);
  command.out(UVERBS_ATTR_UHW_OUT, mlx5_ib_query_device_resp{.response_length = 8});
}

void query_port(Command& command) {
  constexpr uint8_t kPolling = 2;
  constexpr uint8_t kLinkUp = 5;
  require(command.in(UVERBS_ATTR_QUERY_PORT_PORT_NUM) == 1, EINVAL);
  const Port& port = command.port();
  const uint32_t abilities = port.is_roce ? IBV_PORT_IP_BASED_GIDS : IBV_PORT_EXTENDED_SPEEDS_SUP;
  const ib_uverbs_query_port_resp response{
      .port_cap_flags = IBV_PORT_CM_SUP | abilities,
      .max_msg_sz = kLargestMessage,
      .gid_tbl_len = kGidTableLength,
      .pkey_tbl_len = static_cast<uint16_t>(port.keys.size()),
      .lid = port.lid,
      .sm_lid = !port.is_roce && port.state == IBV_PORT_ACTIVE,
      .state = static_cast<uint8_t>(port.state),
      .max_mtu = IBV_MTU_4096,
      .active_mtu = IBV_MTU_4096,
      .max_vl_num = 3,
      .subnet_timeout = 18,
      .active_width = static_cast<uint8_t>(port.width),
      .active_speed = static_cast<uint8_t>(port.speed),
      .phys_state = port.state == IBV_PORT_DOWN ? kPolling : kLinkUp,
      .link_layer =
          static_cast<uint8_t>(port.is_roce ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND),
      .flags = static_cast<uint8_t>(port.requires_grh ? IB_UVERBS_QPF_GRH_REQUIRED : 0)};
  command.out(UVERBS_ATTR_QUERY_PORT_RESP, response);
}

void query_gid_table(Command& command) {
  std::vector<ib_uverbs_gid_entry> entries;
  for (uint32_t index = 0; index < command.port().gids.size(); ++index)
    entries.push_back(gid_entry(command, index));
  const size_t bytes = std::span(entries).size_bytes();
  require(command.room(UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, bytes) == bytes, EINVAL);
  command.write(UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, entries.data(), bytes);
  command.out(UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, uint64_t{entries.size()});
}

void query_gid(Command& command) {
  const uint32_t index = command.in(UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX);
  require(command.in(UVERBS_ATTR_QUERY_GID_ENTRY_PORT) == 1 && index < kGidTableLength, EINVAL);
  require(index < command.port().gids.size(), ENODATA);
  command.out(UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, gid_entry(command, index));
}

void allocate_uar(Command& command) {
  const auto uar = std::make_shared<Uar>();
  uar->memfd = memfd_create("uar", MFD_CLOEXEC);
  require(ftruncate(uar->memfd, kPageBytes) == 0 && uar->page.map(uar->memfd, kPageBytes), ENOMEM);
  const uint32_t id = command.add(uar);
  kernel().uars.insert(uar.get());
  command.out_handle(MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, id);
  command.out(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, uint64_t{id} * kPageBytes);
  command.out(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, kPageBytes);
  command.out(MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, id);
}

}  // namespace rdmascope::adapter
