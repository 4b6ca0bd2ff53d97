#include "memory/buffer.h"

#include <sys/mman.h>

#include <cstdlib>
#include <mutex>

#include "base/clock.h"
#include "host/limits.h"

namespace rdmascope::memory {
namespace {

uint64_t round_up_to(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

// Below a page, the start is aligned to --align and no better, so that the option has an effect.
uint64_t start_offset(const Options& options) {
  return options.align.value_or(host::page_size()) < host::page_size() ? *options.align : 0;
}

uint64_t footprint_of(uint64_t bytes, const Options& options) {
  return round_up_to(std::max<uint64_t>(bytes, 1) + start_offset(options), options.page_bytes());
}

// In pieces, since hundreds of gigabytes take minutes.
template <typename Action>
void for_each_piece(std::span<std::byte> bytes, const Stop& stop, Action action) {
  constexpr size_t kPiece = 32 * kMiB;
  for (size_t done = 0; done < bytes.size(); done += kPiece) {
    stop.check();
    action(bytes.subspan(done, std::min(kPiece, bytes.size() - done)));
  }
}

// The provider reads the variable for each QP, and heeds only a 0. Other threads may be reading the
// environment, so it gains this string once, and then only its last character changes.
std::array scatter_setting = std::to_array("MLX5_SCATTER_TO_CQE=-");
char& scatter_value = scatter_setting[scatter_setting.size() - 2];
std::mutex scatter_mutex;
size_t scatter_holders = 0;

}  // namespace

void require_memory(uint64_t bytes, uint64_t buffers, const Options& options) {
  const Uint128 total = Uint128{footprint_of(bytes, options)} * buffers;
  options.source().require_room(static_cast<uint64_t>(std::min<Uint128>(total, options::kMax)),
                                options);
}

Buffer::Buffer(uint64_t bytes, const Options& options) : options_(options), size_(bytes) {
  const uint64_t footprint = footprint_of(bytes, options);
  allocation_ = options.source().allocate(footprint, options);
  if (!allocation_)
    throw call_error("could not allocate " + format_size(bytes), options.source().call, ENOMEM);
  const auto address = reinterpret_cast<uintptr_t>(allocation_.get());
  std::byte* first_page = allocation_.get() + (round_up_to(address, options.alignment()) - address);
  data_ = first_page + start_offset(options);
  if (options.is_on_gpu()) return;
  if (options.huge_pages == HugePages::none) madvise(first_page, footprint, MADV_NOHUGEPAGE);
  if (options.huge_pages == HugePages::transparent) madvise(first_page, footprint, MADV_HUGEPAGE);
}

void Buffer::prepare(const Stop& stop) const {
  // A GPU's memory comes with whatever was in it.
  if (options_.is_on_gpu() && !options_.pattern) options_.source().fill(bytes(), 0, options_);
  prefault(stop);
  fill(stop);
  lock();
}

void Buffer::prefault(const Stop& stop) const {
  if (!has_page_faults()) return;
  const uint64_t stride =
      options_.uses_reserved_pages() ? options_.page_bytes() : host::page_size();
  const uint64_t offset = start_offset(options_);
  for_each_piece({data_ - offset, size_ + offset}, stop, [&](std::span<std::byte> piece) {
    volatile std::byte* start = piece.data();
    for (size_t at = 0; at < piece.size(); at += stride) {
      if (options_.prefault == Prefault::write) {
        start[at] = std::byte{0};
      } else {
        [[maybe_unused]] const std::byte read = start[at];
      }
    }
  });
}

void Buffer::fill(const Stop& stop) const {
  if (!options_.pattern) return;
  for_each_piece(bytes(), stop, [&](std::span<std::byte> piece) {
    options_.source().fill(piece, *options_.pattern, options_);
  });
}

void Buffer::lock() const {
  if (options_.lock && !options_.is_on_gpu() && mlock(data_, size_) != 0) {
    const int error_number = errno;
    throw call_error("could not lock " + format_size(size_), calls::kMlock, error_number);
  }
}

DmaBuf Buffer::export_dmabuf(std::span<std::byte> part) const {
  const auto export_bytes = options_.source().export_dmabuf;
  return export_bytes == nullptr ? DmaBuf() : export_bytes(part, options_);
}

verbs::Mr Buffer::register_part(ibv_pd& pd, std::span<std::byte> part, unsigned access,
                                const verbs::RegistrationOptions& how,
                                const DmaBuf& exported) const {
  try {
    return verbs::register_memory(pd, part, access, how, exported);
  } catch (const Error& error) {
    if (options_.gpu == nullptr) throw;
    throw Error(gpu_registration_fault(*options_.gpu, error.fault()));
  }
}

NoScatterToCqe::NoScatterToCqe(const Options& options) {
  if (options.source().cpu_may_touch) return;
  const std::lock_guard lock(scatter_mutex);
  const char* value = std::getenv("MLX5_SCATTER_TO_CQE");
  if (value != &scatter_value) {
    if (value != nullptr && std::string_view(value) == "0") return;
    if (value != nullptr && std::string_view(value) != "-") {
      throw Error(
          {.kind = FaultKind::usage,
           .message = "MLX5_SCATTER_TO_CQE does not go with GPU memory",
           .cause = "with it the CPU copies small messages, and it cannot write to this memory",
           .remedy = "unset MLX5_SCATTER_TO_CQE"});
    }
    putenv(scatter_setting.data());
  }
  is_holding_ = true;
  if (scatter_holders++ == 0) scatter_value = '0';
}

NoScatterToCqe::~NoScatterToCqe() {
  if (!is_holding_) return;
  const std::lock_guard lock(scatter_mutex);
  if (--scatter_holders == 0) scatter_value = '-';
}

}  // namespace rdmascope::memory
