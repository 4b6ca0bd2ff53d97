#pragma once

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include <array>
#include <cerrno>

#include "objects.h"

namespace rdmascope::adapter {

/// One uverbs ioctl: an object, a method and a list of attributes. It is refused by a `Refusal`.
class Command {
 public:
  Command(Context& context, AddressSpace space, uint64_t address);

  /// Gives the program the attributes as they are now.
  void finish() const;

  uint32_t object_and_method() const { return header().object_id << 16 | header().method_id; }
  const Context& context() const { return context_; }
  const Port& port() const { return context_.link->port; }
  const AddressSpace& space() const { return space_; }

  bool has(uint16_t id) { return find(id) != nullptr; }
  /// How much of `most` bytes an output takes.
  uint32_t room(uint16_t id, size_t most);

  /// What the program has left out is zero.
  template <class Value = uint32_t>
  Value in(uint16_t id) {
    Value value{};
    read(id, &value, sizeof value);
    return value;
  }
  template <class Value>
  void out(uint16_t id, const Value& value) {
    write(id, &value, sizeof value);
  }
  void write(uint16_t id, const void* from, size_t bytes);
  void out_handle(uint16_t id, uint64_t handle);

  template <class Kind>
  std::shared_ptr<Kind> object(uint32_t id) const {
    const Kind* found = kernel().find<Kind>(id);
    require(found != nullptr && found->context == &context_, EINVAL);
    return std::static_pointer_cast<Kind>(kernel().objects[id]);
  }
  /// Returns its handle.
  template <class Kind>
  uint32_t add(const std::shared_ptr<Kind>& object) const {
    object->kind = Kind::kKind;
    object->context = &context_;
    object->space = space_;
    kernel().add(object);
    return object->id;
  }
  template <class Kind>
  std::shared_ptr<Kind> destroy(uint32_t id) const {
    std::shared_ptr<Kind> doomed = object<Kind>(id);
    require(doomed.use_count() == 2, EBUSY);
    kernel().objects.erase(id);
    return doomed;
  }

  /// The model's own copy of the descriptor in an attribute. The caller closes it.
  int borrow_descriptor(uint16_t id);
  /// Null if the attribute is absent.
  std::shared_ptr<EventPipe> pipe(uint16_t id);
  /// The attribute gets the program's end of a new pipe.
  void out_pipe(uint16_t id);

  /// What goes to the program with the reply, and where it is to put its number for it.
  int descriptor = -1;
  uint64_t descriptor_at = 0;

 private:
  const ib_uverbs_ioctl_hdr& header() const {
    return *reinterpret_cast<const ib_uverbs_ioctl_hdr*>(bytes_.data());
  }
  ib_uverbs_attr* find(uint16_t id);
  void read(uint16_t id, void* to, size_t bytes);

  Context& context_;
  AddressSpace space_;
  uint64_t address_;
  alignas(uint64_t) std::array<uint8_t, 1024> bytes_{};
};

void get_context(Command& command);
void query_device(Command& command);
void query_port(Command& command);
void query_gid_table(Command& command);
void query_gid(Command& command);
void allocate_uar(Command& command);

void allocate_pd(Command& command);
void allocate_window(Command& command);
void register_memory(Command& command);
void reregister_memory(Command& command);
void register_dmabuf(Command& command);

void create_cq(Command& command);
void destroy_cq(Command& command);
void create_srq(Command& command);
void create_qp(Command& command);
void destroy_qp(Command& command);
void modify_qp(Command& command);
void create_address_handle(Command& command);

/// Calls the one of these that the command names.
void dispatch(Command& command);

}  // namespace rdmascope::adapter
