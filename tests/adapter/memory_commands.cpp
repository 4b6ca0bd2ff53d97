// Protection domains and memory regions. Nothing is pinned.

#include <rdma/mlx5-abi.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"

namespace rdmascope::adapter {
namespace {

uint32_t checked_access(uint32_t access) {
  require(!(access & IBV_ACCESS_ON_DEMAND), EOPNOTSUPP);
  const bool is_written = (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0;
  require(!is_written || (access & IBV_ACCESS_LOCAL_WRITE), EINVAL);
  return access;
}

/// Memory that the CPU cannot read, such as a GPU's, is refused.
void cover(const Command& command, Mr& mr, uint64_t start, uint64_t length, uint64_t iova) {
  require(length > 0 && start % kPageBytes == iova % kPageBytes, EINVAL);
  for (const uint64_t address : {start, start + length - 1}) command.space().get<uint8_t>(address);
  mr.memory = {command.space(), start, length};
  mr.iova = iova;
}

/// A fake GPU's dma-buf is a memfd from its file position on. A real one's bytes are out of reach.
void cover_dmabuf(Mr& mr, int descriptor, uint64_t offset) {
  struct stat file {};
  const off_t start = lseek(descriptor, 0, SEEK_CUR);
  const bool is_mapped = start >= 0 && fstat(descriptor, &file) == 0 &&
                         mr.dmabuf.map(descriptor, static_cast<size_t>(file.st_size));
  close(descriptor);
  if (!is_mapped) return;
  require(start + offset + mr.memory.length <= mr.dmabuf.bytes.size(), EINVAL);
  mr.memory.address = reinterpret_cast<uintptr_t>(mr.dmabuf.bytes.data()) + start + offset;
}

}  // namespace

void allocate_pd(Command& command) {
  const uint32_t id = command.add(std::make_shared<Pd>());
  command.out(UVERBS_ATTR_CORE_OUT, id);
  command.out(UVERBS_ATTR_UHW_OUT, mlx5_ib_alloc_pd_resp{id});
}

void allocate_window(Command& command) {
  const auto window = std::make_shared<PdMember>();
  window->pd = command.object<Pd>(command.in<ib_uverbs_alloc_mw>(UVERBS_ATTR_CORE_IN).pd_handle);
  const uint32_t id = command.add(window);
  command.out(UVERBS_ATTR_CORE_OUT, ib_uverbs_alloc_mw_resp{id, id << 8});
}

void register_memory(Command& command) {
  const auto asked = command.in<ib_uverbs_reg_mr>(UVERBS_ATTR_CORE_IN);
  const auto mr = std::make_shared<Mr>();
  mr->pd = command.object<Pd>(asked.pd_handle);
  mr->access = checked_access(asked.access_flags);
  cover(command, *mr, asked.start, asked.length, asked.hca_va);
  command.add(mr);
  command.out(UVERBS_ATTR_CORE_OUT, ib_uverbs_reg_mr_resp{mr->id, mr->key(), mr->key()});
}

void reregister_memory(Command& command) {
  const auto asked = command.in<ib_uverbs_rereg_mr>(UVERBS_ATTR_CORE_IN);
  const auto mr = command.object<Mr>(asked.mr_handle);
  if (asked.flags & IBV_REREG_MR_CHANGE_ACCESS) mr->access = checked_access(asked.access_flags);
  if (asked.flags & IBV_REREG_MR_CHANGE_PD) mr->pd = command.object<Pd>(asked.pd_handle);
  if (asked.flags & IBV_REREG_MR_CHANGE_TRANSLATION)
    cover(command, *mr, asked.start, asked.length, asked.hca_va);
  command.out(UVERBS_ATTR_CORE_OUT, ib_uverbs_rereg_mr_resp{mr->key(), mr->key()});
}

void register_dmabuf(Command& command) {
  require(command.port().has_dmabuf, EOPNOTSUPP);
  const auto offset = command.in<uint64_t>(UVERBS_ATTR_REG_DMABUF_MR_OFFSET);
  const auto mr = std::make_shared<Mr>();
  mr->pd = command.object<Pd>(command.in(UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE));
  mr->memory.length = command.in<uint64_t>(UVERBS_ATTR_REG_DMABUF_MR_LENGTH);
  mr->iova = command.in<uint64_t>(UVERBS_ATTR_REG_DMABUF_MR_IOVA);
  mr->access = checked_access(command.in(UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS));
  if (offset % kPageBytes != mr->iova % kPageBytes) {
    record("violation", "a dma-buf's offset and its iova differ within a page");
    throw Refusal{EINVAL};
  }
  cover_dmabuf(*mr, command.borrow_descriptor(UVERBS_ATTR_REG_DMABUF_MR_FD), offset);
  require(mr->memory.length > 0, EINVAL);
  command.out_handle(UVERBS_ATTR_REG_DMABUF_MR_HANDLE, command.add(mr));
  command.out(UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, mr->key());
  command.out(UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, mr->key());
}

}  // namespace rdmascope::adapter
