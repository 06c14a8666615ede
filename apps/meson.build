cli11 = dependency('CLI11', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')

tool_support = declare_dependency(
  link_with: static_library('tool', 'common/tool.cpp', dependencies: [tern_dep, cli11, fmt]),
  dependencies: [tern_dep, cli11, fmt, threads],
)

tern_cat = executable('tern-cat', 'cat/main.cpp', 'cat/transfer.cpp', dependencies: tool_support)

# The baseline alone uses DPDK directly.
bare_link = static_library(
  'bare_link',
  'perf/bare_link.cpp',
  dependencies: [tern_dep, dpdk, dependency('libisal')],
)

tern_perf = executable(
  'tern-perf',
  'perf/buffers.cpp',
  'perf/client.cpp',
  'perf/demo.cpp',
  'perf/flow.cpp',
  'perf/main.cpp',
  'perf/output.cpp',
  'perf/server.cpp',
  'perf/session.cpp',
  cpp_pch: '../pch/common.hpp',
  link_with: bare_link,
  dependencies: [tool_support, json],
)

tern_soak = executable(
  'tern-soak',
  'perf/buffers.cpp',
  'soak/accesses.cpp',
  'soak/board.cpp',
  'soak/child.cpp',
  'soak/contact.cpp',
  'soak/ledger.cpp',
  'soak/main.cpp',
  'soak/member.cpp',
  'soak/messages.cpp',
  'soak/payload.cpp',
  'soak/report.cpp',
  'soak/schedule.cpp',
  'soak/self.cpp',
  'soak/sequence.cpp',
  'soak/supervisor.cpp',
  cpp_pch: '../pch/common.hpp',
  dependencies: [tool_support, json],
)

subdir('examples')
