#pragma once

#include <memory>
#include <string_view>

#include "pmd_glue/link.hpp"
#include "pmd_glue/option_list.hpp"

namespace tern::link {

/// UD queue pairs on the RDMA device that has the address `ip`.
std::unique_ptr<Link> open_verbs_link(std::string_view ip, OptionList& options,
                                      const Settings& settings);

}  // namespace tern::link
