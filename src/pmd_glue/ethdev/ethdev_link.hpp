#pragma once

#include <memory>
#include <string_view>

#include "pmd_glue/link.hpp"
#include "pmd_glue/option_list.hpp"

namespace tern::link {

/// A DPDK port, by id or device name, as an IP host. A guest leaves the port to the application.
std::unique_ptr<Link> open_ethdev_link(std::string_view port, bool as_guest, OptionList& options,
                                       const Settings& settings);

Address take_port_address(OptionList& options);

}  // namespace tern::link
