#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <optional>
#include <string>

namespace rdmascope::host {

/// A function of a library that is loaded already, or null.
template <typename Function>
Function* loaded_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

/// The same, after loading `library` for good.
template <typename Function>
Function* function_of(const char* library, const char* name) {
  dlopen(library, RTLD_NOW | RTLD_GLOBAL);
  return loaded_function<Function>(name);
}

/// A library that is opened at run time, and stays open.
class Library {
 public:
  /// The first of `names` that opens.
  explicit Library(std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if ((handle_ = dlopen(name, RTLD_NOW)) != nullptr) return;
      if (failure_.empty()) failure_ = dlerror();
    }
  }

  explicit operator bool() const { return handle_ != nullptr; }
  /// Why the first did not open.
  const std::string& failure() const { return failure_; }

  bool has(const char* name) const { return find(name) != nullptr; }
  /// Calls a C function whose parameters have exactly these types. Nothing if there is none.
  template <typename Returned = int, typename... Arguments>
  std::optional<Returned> call(const char* name, Arguments... arguments) const {
    void* function = find(name);
    if (function == nullptr) return {};
    return reinterpret_cast<Returned (*)(Arguments...)>(function)(arguments...);
  }

 private:
  void* find(const char* name) const { return handle_ == nullptr ? nullptr : dlsym(handle_, name); }

  void* handle_ = nullptr;
  std::string failure_;
};

}  // namespace rdmascope::host
