#pragma once

#include <rdma/fi_atomic.h>

#include <cstdint>

namespace tern::fabric {

extern fi_ops_atomic atomic_table;

int query_atomic(fid_domain* domain, fi_datatype type, fi_op op, fi_atomic_attr* attributes,
                 std::uint64_t flags) noexcept;

}  // namespace tern::fabric
