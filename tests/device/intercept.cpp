#include "intercept.h"

#include <dlfcn.h>

namespace rdmascope::test_device {

void* next_symbol(const char* name) {
  // Older C libraries answer a plain dlsym with the oldest version, whose structures differ.
  void* symbol = dlvsym(RTLD_NEXT, name, "IBVERBS_1.1");
  if (symbol == nullptr) symbol = dlsym(RTLD_NEXT, name);
  if (symbol == nullptr) reject_setting(name);
  return symbol;
}

}  // namespace rdmascope::test_device
