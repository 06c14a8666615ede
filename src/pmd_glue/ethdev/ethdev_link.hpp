#pragma once

#include <memory>
#include <string_view>

#include "pmd_glue/link.hpp"
#include "pmd_glue/option_list.hpp"

namespace tern::link {

/// A DPDK port, by id or device name, as an IPv4 host with one queue.
std::unique_ptr<Link> open_ethdev_link(std::string_view port, OptionList& options,
                                       const Settings& settings);

}  // namespace tern::link
