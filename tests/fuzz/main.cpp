#include RDMASCOPE_FUZZ_HEADER

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  rdmascope::fuzz::RDMASCOPE_FUZZ_TARGET::exercise({bytes, size});
  return 0;
}
