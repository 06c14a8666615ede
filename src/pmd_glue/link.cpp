#include "pmd_glue/link.hpp"

#include <algorithm>
#include <string>

#include "pmd_glue/ethdev/ethdev_link.hpp"
#include "pmd_glue/option_list.hpp"
#include "pmd_glue/udp_link.hpp"

namespace tern::link {

std::unique_ptr<Link> open_link(std::string_view description, const Settings& settings) {
  const std::string_view head = description.substr(0, description.find(','));
  OptionList options("link " + quoted(description),
                     description.substr(std::min(head.size() + 1, description.size())));
  const std::string_view device = head.substr(head.find(':') + 1);
  if (head.starts_with("udp:")) {
    return open_udp_link(device, options);
  }
  if (head.starts_with("ethdev:")) {
    return open_ethdev_link(device, options, settings);
  }
  options.fail("write udp:IP or ethdev:PORT,ip=A.B.C.D/N");
}

}  // namespace tern::link
