#pragma once

#include <memory>

#include "pmd_glue/ethdev/port.hpp"
#include "pmd_glue/link.hpp"

namespace tern::link {

/// Link::map() for a DPDK port.
std::unique_ptr<Mapping> map_for_port(const Port& port, mem::Bytes memory);

}  // namespace tern::link
