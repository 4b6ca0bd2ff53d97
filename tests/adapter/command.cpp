#include "command.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace rdmascope::adapter {
namespace {

ino_t inode_of(int descriptor) {
  struct stat file {};
  return fstat(descriptor, &file) == 0 ? file.st_ino : 0;
}

}  // namespace

Command::Command(Context& context, AddressSpace space, uint64_t address)
    : context_(context), space_(space), address_(address) {
  const auto length = space_.get<uint16_t>(address);
  require(length >= sizeof(ib_uverbs_ioctl_hdr) && length <= bytes_.size(), EINVAL);
  space_.read(address, bytes_.data(), length);
  require(length == sizeof header() + header().num_attrs * sizeof(ib_uverbs_attr), EINVAL);
}

void Command::finish() const { space_.write(address_, bytes_.data(), header().length); }

ib_uverbs_attr* Command::find(uint16_t id) {
  const std::span all(reinterpret_cast<ib_uverbs_attr*>(&bytes_[sizeof header()]),
                      header().num_attrs);
  const auto found = std::ranges::find(all, id, &ib_uverbs_attr::attr_id);
  return found == all.end() ? nullptr : &*found;
}

uint32_t Command::room(uint16_t id, size_t most) {
  return has(id) ? static_cast<uint32_t>(std::min<size_t>(find(id)->len, most)) : 0;
}

// Up to 8 bytes are in the attribute itself. Handles and descriptors have no length.
void Command::read(uint16_t id, void* to, size_t bytes) {
  const ib_uverbs_attr* attribute = find(id);
  if (attribute == nullptr) return;
  const size_t length = std::min<size_t>(attribute->len == 0 ? 8 : attribute->len, bytes);
  if (attribute->len > 8) return space_.read(attribute->data, to, length);
  std::memcpy(to, &attribute->data, length);
}

void Command::write(uint16_t id, const void* from, size_t bytes) {
  ib_uverbs_attr* attribute = find(id);
  if (attribute == nullptr) return;
  std::vector<uint8_t> padded(attribute->len);
  std::copy_n(static_cast<const uint8_t*>(from), room(id, bytes), padded.begin());
  space_.write(attribute->data, padded.data(), padded.size());
  attribute->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
}

void Command::out_handle(uint16_t id, uint64_t handle) {
  if (has(id)) find(id)->data = handle;
}

int Command::borrow_descriptor(uint16_t id) {
  const auto process = static_cast<int>(syscall(SYS_pidfd_open, space_.pid, 0));
  const auto own = static_cast<int>(syscall(SYS_pidfd_getfd, process, in<int>(id), 0));
  close(process);
  require(own >= 0, EBADF);
  return own;
}

std::shared_ptr<EventPipe> Command::pipe(uint16_t id) {
  if (!has(id)) return nullptr;
  const int reader = borrow_descriptor(id);
  const auto found = context_.pipes.find(inode_of(reader));
  close(reader);
  require(found != context_.pipes.end(), EBADF);
  return found->second;
}

void Command::out_pipe(uint16_t id) {
  std::erase_if(context_.pipes, [](const auto& entry) { return !entry.second->has_reader(); });
  std::array<int, 2> ends{};
  require(has(id), EINVAL);
  require(pipe2(ends.data(), O_CLOEXEC) == 0, EMFILE);
  fcntl(ends[1], F_SETFL, O_NONBLOCK);
  context_.pipes[inode_of(ends[1])] = std::make_shared<EventPipe>(ends[1]);
  descriptor = ends[0];
  ib_uverbs_attr& attribute = *find(id);
  if (attribute.len != 0) {
    descriptor_at = attribute.data;
  } else {
    attribute.data = 0;
    descriptor_at = address_ + (reinterpret_cast<uint8_t*>(&attribute.data) - bytes_.data());
  }
}

}  // namespace rdmascope::adapter
