#include <endian.h>
#include <fmt/format.h>
#include <infiniband/mlx5dv.h>
#include <rdma/mlx5_user_ioctl_cmds.h>

#include <bit>

#include "base/error.h"
#include "benchmarks/resource/pool.h"
#include "host/library.h"
#include "options/command.h"

namespace rdmascope::benchmarks::resource {
namespace {

/// libmlx5's calls. The library is opened only for --devx, so that no other host needs it.
struct DevxCalls {
  /// Throws an unsupported error if the library or one of them is missing.
  static const DevxCalls& get() {
    static const DevxCalls kCalls;
    return kCalls;
  }

  template <typename Function>
  static Function* find(const char* name) {
    if (auto* found = host::function_of<Function>("libmlx5.so.1", name)) return found;
    throw unsupported_error(std::string("DEVX needs ") + name,
                            "libmlx5.so.1 is missing, or too old",
                            "install ibverbs-providers (libibverbs on RHEL), or leave --devx out");
  }

#define RDMASCOPE_MLX5DV(name) \
  decltype(mlx5dv_##name)* const name = find<decltype(mlx5dv_##name)>("mlx5dv_" #name)
  RDMASCOPE_MLX5DV(is_supported);
  RDMASCOPE_MLX5DV(open_device);
  RDMASCOPE_MLX5DV(init_obj);
  RDMASCOPE_MLX5DV(devx_alloc_uar);
  RDMASCOPE_MLX5DV(devx_free_uar);
  RDMASCOPE_MLX5DV(devx_query_eqn);
  RDMASCOPE_MLX5DV(devx_umem_reg);
  RDMASCOPE_MLX5DV(devx_umem_dereg);
  RDMASCOPE_MLX5DV(devx_obj_create);
  RDMASCOPE_MLX5DV(devx_obj_destroy);
#undef RDMASCOPE_MLX5DV
};

/// The firmware's CREATE_CQ, as `mlx5_ifc_create_cq_in_bits` in the kernel's mlx5_ifc.h lays it
/// out: each field has a place in bits, counted from the top of big-endian 32-bit words.
class CreateCqCommand {
 public:
  struct Field {
    size_t bit;
    size_t width;
  };
  static constexpr size_t kCqContext = 0x80;
  static constexpr Field kOpcode{0, 16};
  static constexpr Field kDoorbellUmemValid{kCqContext + 0x6, 1};
  static constexpr Field kDoorbellUmem{kCqContext + 0x20, 32};
  static constexpr Field kLogEntries{kCqContext + 0x63, 5};
  static constexpr Field kUarPage{kCqContext + 0x68, 24};
  static constexpr Field kEventQueue{kCqContext + 0xa0, 32};
  static constexpr Field kDoorbellOffsetHigh{kCqContext + 0x1c0, 32};
  static constexpr Field kDoorbellOffsetLow{kCqContext + 0x1e0, 32};
  static constexpr Field kRingUmem{0x2c0, 32};
  static constexpr Field kRingUmemValid{0x2e0, 1};

  CreateCqCommand() { set(kOpcode, 0x400); }

  /// Once for each field.
  void set(Field field, uint32_t value) {
    words.at(field.bit / 32) |= htobe32(value << (32 - field.bit % 32 - field.width));
  }

  std::array<uint32_t, 0x880 / 32> words{};
};

// A template, so that it compiles with headers that lack these names.
template <typename Objects = mlx5dv_obj, typename Type = mlx5dv_obj_type>
uint32_t kernel_handle_of(mlx5dv_devx_obj& object) {
  if constexpr (requires(Objects objects) { objects.devx; }) {
    Objects objects{};
    std::remove_pointer_t<decltype(objects.devx.out)> found{};
    objects.devx = {&object, &found};
    verbs::require(DevxCalls::get().init_obj(&objects, Type::MLX5DV_OBJ_DEVX),
                   "find a DEVX object's handle", "mlx5dv_init_obj");
    return found.handle;
  } else {
    throw unsupported_error("--destroy ioctl cannot find a DEVX object's handle",
                            "rdmascope was built with rdma-core older than 54",
                            "build it with rdma-core 54 or later, or leave --destroy out");
  }
}

/// CQs made by the firmware's own command. Each has a ring, with its doorbell record after it,
/// which is registered off the clock.
class DevxCompletionQueues : public Factory {
 public:
  explicit DevxCompletionQueues(const ThreadSetup& setup)
      : Factory(setup),
        entries_(std::bit_ceil(setup.options.entries)),
        uar_(verbs::own<Uar>(
            DevxCalls::get().devx_alloc_uar(setup.context(), MLX5DV_UAR_ALLOC_TYPE_NC),
            "allocate a UAR", "mlx5dv_devx_alloc_uar")) {
    setup.require_entries_within("max_cqe", setup.port().limits.max_cqe);
    verbs::require(DevxCalls::get().devx_query_eqn(setup.context(), 0, &event_queue_),
                   "find an event queue", "mlx5dv_devx_query_eqn");
  }

  void prepare(uint64_t queues) {
    if (queues > rings_.size() + 1)
      memory::require_memory(ring_bytes(), queues - rings_.size(), {});
    while (rings_.size() < queues) {
      setup().stop.check();
      memory::Buffer memory(ring_bytes() + sizeof(mlx5_cqe64), {});
      for (mlx5_cqe64& entry : std::span(reinterpret_cast<mlx5_cqe64*>(memory.data()), entries_)) {
        entry.op_own = MLX5_CQE_INVALID << 4 | MLX5_CQE_OWNER_MASK;
      }
      auto umem =
          verbs::own<Umem>(DevxCalls::get().devx_umem_reg(setup().context(), memory.data(),
                                                          memory.size(), IBV_ACCESS_LOCAL_WRITE),
                           "register a CQ's ring", {"mlx5dv_devx_umem_reg", CallKind::pins_memory});
      rings_.push_back({std::move(memory), std::move(umem)});
    }
  }

  void set_arguments(size_t index) {
    using Command = CreateCqCommand;
    const uint32_t umem = rings_[index].umem->umem_id;
    command_ = {};
    command_.set(Command::kLogEntries, std::countr_zero(entries_));
    command_.set(Command::kUarPage, uar_->page_id);
    command_.set(Command::kEventQueue, event_queue_);
    command_.set(Command::kRingUmemValid, 1);
    command_.set(Command::kRingUmem, umem);
    command_.set(Command::kDoorbellUmemValid, 1);
    command_.set(Command::kDoorbellUmem, umem);
    command_.set(Command::kDoorbellOffsetHigh, static_cast<uint32_t>(ring_bytes() >> 32));
    command_.set(Command::kDoorbellOffsetLow, static_cast<uint32_t>(ring_bytes()));
    reply_ = {};
  }

  mlx5dv_devx_obj* create() {
    return DevxCalls::get().devx_obj_create(setup().context(), command_.words.data(),
                                            sizeof command_.words, reply_.data(), sizeof reply_);
  }
  static int destroy(mlx5dv_devx_obj* cq) { return DevxCalls::get().devx_obj_destroy(cq); }
  static uint32_t handle_of(mlx5dv_devx_obj& cq) { return kernel_handle_of(cq); }

  std::string refusal_detail() const {
    const uint32_t status = be32toh(reply_[0]) >> 24;
    if (status == 0) return "";
    return fmt::format("firmware status {:#x}, syndrome {:#x}", status, be32toh(reply_[1]));
  }
  void finish_round(bool /*keeps_memory*/) { rings_.clear(); }

 private:
  static void free_uar(mlx5dv_devx_uar* uar) { DevxCalls::get().devx_free_uar(uar); }
  static int deregister(mlx5dv_devx_umem* umem) { return DevxCalls::get().devx_umem_dereg(umem); }
  using Uar = Handle<mlx5dv_devx_uar, free_uar>;
  using Umem = Handle<mlx5dv_devx_umem, deregister>;
  struct Ring {
    memory::Buffer memory;
    Umem umem;
  };

  uint64_t ring_bytes() const { return uint64_t{entries_} * sizeof(mlx5_cqe64); }

  uint32_t entries_;
  Uar uar_;
  uint32_t event_queue_ = 0;
  std::vector<Ring> rings_;
  CreateCqCommand command_;
  std::array<uint32_t, 4> reply_{};
};

verbs::Context open_for_devx(ibv_device& device) {
  if (!DevxCalls::get().is_supported(&device)) {
    throw unsupported_error(fmt::format("{} has no DEVX", ibv_get_device_name(&device)),
                            "only mlx5 devices have it", "leave --devx out");
  }
  mlx5dv_context_attr attributes{.flags = MLX5DV_CONTEXT_FLAGS_DEVX};
  return verbs::own<verbs::Context>(DevxCalls::get().open_device(&device, &attributes),
                                    "open the device for DEVX", "mlx5dv_open_device");
}

}  // namespace

const Kind kDevxCompletionQueue{
    .name = "cq",
    .noun = "DEVX completion queue",
    .create_call = "mlx5dv_devx_obj_create",
    .destroy_call = "mlx5dv_devx_obj_destroy",
    .make_pool = make_pool_of<DevxCompletionQueues>,
    .limit = {"max_cq", read_limit<&ibv_device_attr::max_cq>},
    .raw_destroy = {{MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_DESTROY,
                     MLX5_IB_ATTR_DEVX_OBJ_DESTROY_HANDLE}},
    .is_queue = true,
    .with_devx = &kDevxCompletionQueue,
    .open = open_for_devx};

}  // namespace rdmascope::benchmarks::resource
