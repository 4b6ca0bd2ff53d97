#pragma once

#include <stdexcept>

#include "base/error.h"

// Each header beside this one has a function `exercise`, which gives any bytes to some parsers. It
// returns if they accept the bytes and keep their promises, or refuse them with a reason. The
// fuzzers and the property tests both call it.
namespace rdmascope::fuzz {

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

/// Whether `parse` returned. The only other thing that it may do is throw an Error with a remedy.
template <typename Parse>
bool accepts(Parse parse) {
  try {
    parse();
    return true;
  } catch (const Error& error) {
    require(!error.fault().message.empty() && !error.fault().remedy.empty(),
            "a refusal has a message and a remedy");
    return false;
  }
}

}  // namespace rdmascope::fuzz
