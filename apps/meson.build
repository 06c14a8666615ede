cli11 = dependency('CLI11', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')

# For code whose speed does not matter. Fully optimised, a file that uses CLI11 takes half a minute.
not_fast = ['optimization=' + (get_option('optimization') in ['0', '1'] ? '0' : '1'), 'debug=false']

# The libraries here leave it to each program which Tern it links.
tern_headers = declare_dependency(include_directories: public_headers)

tool_basics = declare_dependency(
  link_with: static_library(
    'tool',
    'common/tool.cpp',
    'common/watch.cpp',
    cpp_args: '-DTERN_VERSION="@0@"'.format(meson.project_version()),
    dependencies: [tern_headers, cli11, fmt],
    override_options: not_fast,
  ),
  dependencies: [tern_headers, cli11, fmt, threads],
)
tool_support = declare_dependency(dependencies: [tool_basics, tern_dep])

tern_cat = executable(
  'tern-cat',
  'cat/main.cpp',
  'cat/transfer.cpp',
  dependencies: tool_support,
  override_options: not_fast,
  install: true,
)

# Of tern-perf, only these use DPDK directly.
bare_link = static_library(
  'bare_link',
  'perf/bare_link.cpp',
  'perf/bare_port.cpp',
  'perf/bare_socket.cpp',
  'perf/nat.cpp',
  dependencies: [tern_headers, fmt, dpdk, dependency('libisal')],
)

# What messages pass through.
traffic_sources = files(
  'perf/buffers.cpp',
  'perf/client.cpp',
  'perf/flow.cpp',
  'perf/server.cpp',
  'perf/server_thread.cpp',
  'perf/session.cpp',
)
perf_sources = files('perf/demo.cpp', 'perf/main.cpp')

traffic_text = static_library(
  'traffic_text',
  'perf/options.cpp',
  'perf/output.cpp',
  dependencies: [tool_basics, json],
  override_options: not_fast,
)
traffic = static_library(
  'traffic',
  traffic_sources,
  cpp_pch: '../pch/common.hpp',
  link_with: [bare_link, traffic_text],
  dependencies: tool_basics,
)

tern_perf = executable(
  'tern-perf',
  perf_sources,
  link_with: traffic,
  dependencies: tool_support,
  override_options: not_fast,
  install: true,
)

# These two are for scripts/bench.
through_c = ['-include', 'perf/through_c.hpp']
traffic_in_c = static_library(
  'traffic_in_c',
  'perf/through_c.cpp',
  traffic_sources,
  cpp_args: through_c,
  link_with: [bare_link, traffic_text],
  dependencies: tool_basics,
  override_options: ['debug=false'],
  build_by_default: false,
)
executable(
  'tern-perf-c',
  perf_sources,
  cpp_args: through_c,
  link_with: traffic_in_c,
  dependencies: tool_support,
  override_options: not_fast,
  build_by_default: false,
)
executable(
  'tern-perf-fabric',
  'perf/fabric_endpoint.cpp',
  'perf/fabric_main.cpp',
  # The provider brings the shared library, and a process can have only one Tern.
  link_with: [libtern_shared, traffic],
  dependencies: [tool_basics, libfabric],
  override_options: ['debug=false'],
  build_by_default: false,
)

# DPDK is for the prompt's line editor.
tern_diag = executable(
  'tern-diag',
  'diag/attached.cpp',
  'diag/commands.cpp',
  'diag/doctor.cpp',
  'diag/finder.cpp',
  'diag/line_editor.cpp',
  'diag/main.cpp',
  'diag/node.cpp',
  'diag/path.cpp',
  'diag/process.cpp',
  'diag/prometheus.cpp',
  'diag/shell.cpp',
  'diag/show.cpp',
  'diag/signals.cpp',
  'diag/table.cpp',
  'diag/top.cpp',
  'diag/traffic.cpp',
  cpp_pch: '../pch/common.hpp',
  link_with: traffic,
  dependencies: [tool_support, json, dpdk],
  override_options: not_fast,
  install: true,
)

tern_soak = executable(
  'tern-soak',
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
  link_with: traffic,
  cpp_pch: '../pch/common.hpp',
  dependencies: [tool_support, json],
  override_options: not_fast,
  install: true,
)

help2man = find_program('help2man')
foreach name, tool : {
  'tern-cat': [tern_cat, 'pipe bytes to a peer'],
  'tern-diag': [tern_diag, 'try links and paths, and look into running applications'],
  'tern-perf': [tern_perf, 'measure latency, message rate and bandwidth'],
  'tern-soak': [tern_soak, 'check every service under faults and kills'],
}
  custom_target(
    output: name + '.1',
    command: [help2man, '--no-info', '--help-option=--help-all', '--name', tool[1], tool[0]],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endforeach

subdir('examples')
