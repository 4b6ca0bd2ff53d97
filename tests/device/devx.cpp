// A stand-in for mlx5's DEVX, as far as creating a CQ needs it.

#include <endian.h>
#include <infiniband/mlx5dv.h>

#include <cstring>
#include <map>
#include <mutex>

#include "context.h"
#include "journal.h"
#include "ledger.h"
#include "stand_ins.h"

struct mlx5dv_devx_obj {
  uint32_t handle;
};

namespace rdmascope::test_device {
namespace {

constexpr uint32_t kEventQueueNumber = 7;
constexpr size_t kCreateCqBytes = 0x110;
constexpr size_t kCreateCqReplyBytes = 0x10;
constexpr uint32_t kCreateCqOpcode = 0x400;

struct Umem : mlx5dv_devx_umem {
  uint8_t* start;
  size_t size;
};

struct Devx {
  std::mutex mutex;
  std::map<const ibv_context*, bool> contexts;
  std::map<uint32_t, Umem*> umems;
  std::map<uint32_t, mlx5dv_devx_uar*> uars;
  /// The live CQ, if any, that each ring and doorbell record belongs to.
  std::map<const uint8_t*, const mlx5dv_devx_obj*> owners;
};

Devx& devx() {
  static Devx& all = *new Devx;
  return all;
}

bool is_devx(const ibv_context* context, const char* call) {
  if (ledger::is_live(context, "context") && devx().contexts[context]) return true;
  violation(EOPNOTSUPP, "%s: the context was not opened for DEVX", call);
  return false;
}

/// A field of a command, by its place in mlx5_ifc.h: bits count from the top of big-endian words.
uint64_t field(const void* command, size_t bit, size_t width) {
  if (width == 64) return field(command, bit, 32) << 32 | field(command, bit + 32, 32);
  uint32_t word = 0;
  std::memcpy(&word, static_cast<const uint8_t*>(command) + bit / 32 * 4, sizeof word);
  return (be32toh(word) >> (32 - bit % 32 - width)) & ((uint64_t{1} << width) - 1);
}

template <class Map>
typename Map::mapped_type find_or_null(const Map& map, uint64_t key) {
  const auto found = map.find(static_cast<uint32_t>(key));
  return found == map.end() ? nullptr : found->second;
}

/// Why the firmware would refuse this CREATE_CQ, or null. Notes in `entry` what the CQ uses.
const char* check_create_cq(const void* command, const mlx5dv_devx_obj* cq, ledger::Entry& entry) {
  constexpr size_t kContext = 0x80;
  if (field(command, 0, 16) != kCreateCqOpcode) return "not CREATE_CQ";
  if (field(command, kContext + 0xa0, 32) != kEventQueueNumber) return "no such event queue";
  const auto* uar = find_or_null(devx().uars, field(command, kContext + 0x68, 24));
  const Umem* ring = find_or_null(devx().umems, field(command, 0x2c0, 32));
  const Umem* doorbell = find_or_null(devx().umems, field(command, kContext + 0x20, 32));
  if (uar == nullptr || ring == nullptr || doorbell == nullptr) return "no such UAR or umem";
  const uint64_t entry_bytes = 64U << field(command, kContext + 0x8, 3);
  const uint64_t ring_bytes = entry_bytes << field(command, kContext + 0x63, 5);
  const uint64_t ring_at = field(command, 0x280, 64);
  const uint64_t doorbell_at = field(command, kContext + 0x1c0, 64);
  if (ring_at % 4096 != 0 || ring_at + ring_bytes > ring->size) return "the ring does not fit";
  if (doorbell_at % 8 != 0 || doorbell_at + 8 > doorbell->size) return "the doorbell does not fit";
  for (uint64_t end = entry_bytes; end <= ring_bytes; end += entry_bytes) {
    if (ring->start[ring_at + end - 1] >> 4 != MLX5_CQE_INVALID) return "an entry is not invalid";
  }
  for (const uint8_t* memory : {ring->start + ring_at, doorbell->start + doorbell_at}) {
    const mlx5dv_devx_obj*& owner = devx().owners[memory];
    if (owner != cq && ledger::is_live(owner, "devx object")) return "another CQ has this memory";
    owner = cq;
  }
  entry.parents.insert(entry.parents.end(), {uar, ring, doorbell});
  return nullptr;
}

/// mlx5dv_obj as rdma-core 54 and later have it, since the program's headers may be newer.
struct NewerObjects {
  static constexpr uint64_t kDevx = 1 << 7;
  void* earlier_kinds[14];
  const mlx5dv_devx_obj* devx;
  uint32_t* devx_handle;
};

}  // namespace

INTERPOSE bool mlx5dv_is_supported(ibv_device* device) {
  return settings().stand_ins || REAL(mlx5dv_is_supported)(device);
}

INTERPOSE ibv_context* mlx5dv_open_device(ibv_device* device, mlx5dv_context_attr* attr) {
  return intercept(__func__, [&]() -> ibv_context* {
    if (!settings().stand_ins) return adopt(REAL(mlx5dv_open_device)(device, attr));
    if (attr->comp_mask != 0) {
      violation(EINVAL, "mlx5dv_open_device: unknown comp_mask");
      return nullptr;
    }
    ibv_context* context = ibv_open_device(device);
    const std::lock_guard lock(devx().mutex);
    devx().contexts[context] = (attr->flags & MLX5DV_CONTEXT_FLAGS_DEVX) != 0;
    return context;
  });
}

INTERPOSE int mlx5dv_devx_query_eqn(ibv_context* context, uint32_t vector, uint32_t* number) {
  return intercept(__func__, [&] {
    const std::lock_guard lock(devx().mutex);
    if (!is_devx(context, "mlx5dv_devx_query_eqn")) return errno;
    if (vector >= static_cast<uint32_t>(context->num_comp_vectors)) {
      return violation(EINVAL, "mlx5dv_devx_query_eqn: no such vector");
    }
    *number = kEventQueueNumber;
    return 0;
  });
}

INTERPOSE mlx5dv_devx_uar* mlx5dv_devx_alloc_uar(ibv_context* context, uint32_t) {
  return intercept(__func__, [&]() -> mlx5dv_devx_uar* {
    const std::lock_guard lock(devx().mutex);
    if (!is_devx(context, "mlx5dv_devx_alloc_uar")) return nullptr;
    auto* uar = new mlx5dv_devx_uar{};
    uar->page_id = new_stand_in_handle() - kFirstStandInHandle + 1;
    ledger::add(devx().uars[uar->page_id] = uar, {"uar", {context}});
    return uar;
  });
}

INTERPOSE void mlx5dv_devx_free_uar(mlx5dv_devx_uar* uar) {
  intercept(__func__, [&] {
    const std::lock_guard lock(devx().mutex);
    ledger::destroy(uar, "uar", [&] {
      devx().uars.erase(uar->page_id);
      delete uar;
      return 0;
    });
  });
}

INTERPOSE mlx5dv_devx_umem* mlx5dv_devx_umem_reg(ibv_context* context, void* address, size_t size,
                                                 uint32_t access) {
  return intercept(__func__, [&]() -> mlx5dv_devx_umem* {
    const std::lock_guard lock(devx().mutex);
    if (!is_devx(context, "mlx5dv_devx_umem_reg")) return nullptr;
    if (address == nullptr || size == 0 || !(access & IBV_ACCESS_LOCAL_WRITE)) {
      violation(EINVAL, "mlx5dv_devx_umem_reg: a queue needs memory that the device may write");
      return nullptr;
    }
    auto* umem = new Umem{{new_stand_in_handle()}, static_cast<uint8_t*>(address), size};
    ledger::add(devx().umems[umem->umem_id] = umem, {"umem", {context}});
    return umem;
  });
}

INTERPOSE int mlx5dv_devx_umem_dereg(mlx5dv_devx_umem* umem) {
  return intercept(__func__, [&] {
    const std::lock_guard lock(devx().mutex);
    return ledger::destroy(umem, "umem", [&] {
      devx().umems.erase(umem->umem_id);
      delete static_cast<Umem*>(umem);
      return 0;
    });
  });
}

INTERPOSE mlx5dv_devx_obj* mlx5dv_devx_obj_create(ibv_context* context, const void* command,
                                                  size_t command_bytes, void* reply,
                                                  size_t reply_bytes) {
  return intercept(__func__, [&]() -> mlx5dv_devx_obj* {
    const std::lock_guard lock(devx().mutex);
    if (!is_devx(context, "mlx5dv_devx_obj_create") || !has_room_for("devx object")) return nullptr;
    auto* cq = new mlx5dv_devx_obj{new_stand_in_handle()};
    ledger::Entry entry{"devx object", {context}, cq->handle};
    const bool fits = command_bytes >= kCreateCqBytes && reply_bytes >= kCreateCqReplyBytes;
    if (const char* reason = fits ? check_create_cq(command, cq, entry) : "a buffer is too short") {
      delete cq;
      violation(EREMOTEIO, "mlx5dv_devx_obj_create: %s", reason);
      return nullptr;
    }
    std::memset(reply, 0, reply_bytes);
    ledger::add(cq, std::move(entry));
    return cq;
  });
}

INTERPOSE int mlx5dv_devx_obj_destroy(mlx5dv_devx_obj* object) {
  return intercept(__func__, [&] {
    const std::lock_guard lock(devx().mutex);
    return ledger::destroy(object, "devx object", [&] {
      std::erase_if(devx().owners, [&](const auto& owned) { return owned.second == object; });
      delete object;
      return 0;
    });
  });
}

INTERPOSE int mlx5dv_init_obj(mlx5dv_obj* objects, uint64_t type) {
  return intercept(__func__, [&] {
    if (!settings().stand_ins || type != NewerObjects::kDevx)
      return REAL(mlx5dv_init_obj)(objects, type);
    const auto& newer = *reinterpret_cast<NewerObjects*>(objects);
    *newer.devx_handle = newer.devx->handle;
    return 0;
  });
}

}  // namespace rdmascope::test_device
