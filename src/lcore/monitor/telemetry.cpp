#include "lcore/monitor/telemetry.hpp"

#include <fmt/core.h>
#include <rte_telemetry.h>
#include <rte_version.h>

#include <algorithm>
#include <cctype>

#include <tern/config.hpp>
#include <tern/monitor.hpp>
#include <tern/status.hpp>

#include "pmd_glue/log.hpp"

namespace tern::lcore {
namespace {

constexpr std::string_view kRoot = "/tern/";
// An answer can have 16 KiB, and DPDK silently leaves out what does not fit.
constexpr std::size_t kAnswerBytes = 15000;
constexpr std::size_t kRowsAtOnce = 32;
constexpr std::size_t kLongestNumber = 20;
constexpr std::size_t kPunctuation = 6;

// DPDK cuts text short wherever it is too long, which could be inside a UTF-8 character.
void add_text(rte_tel_data* to, const char* name, std::string text) {
  std::ranges::replace_if(text, [](unsigned char each) { return each < ' ' || each > '~'; }, '?');
  rte_tel_data_add_dict_string(to, name, text.c_str());
}

void add_fields(rte_tel_data* to, const Row& row) {
  for (const Field& field : row.fields) {
    if (const auto* text = std::get_if<std::string>(&field.value)) {
      add_text(to, field.name.c_str(), *text);
    } else {
#if RTE_VERSION >= RTE_VERSION_NUM(23, 3, 0, 0)
      rte_tel_data_add_dict_uint(to, field.name.c_str(), std::get<std::uint64_t>(field.value));
#else
      rte_tel_data_add_dict_u64(to, field.name.c_str(), std::get<std::uint64_t>(field.value));
#endif
    }
  }
}

std::size_t most_bytes_of(const Row& row) {
  std::size_t bytes = row.id.size() + kPunctuation;
  for (const Field& field : row.fields) {
    const auto* text = std::get_if<std::string>(&field.value);
    bytes += field.name.size() + kPunctuation +
             (text != nullptr ? 2 * std::min<std::size_t>(text->size(), RTE_TEL_MAX_STRING_LEN)
                              : kLongestNumber);
  }
  return bytes;
}

void show(std::string_view command, std::string_view after, rte_tel_data* answer) {
  const std::vector<Row> rows = inspect(command.substr(kRoot.size()), after, kRowsAtOnce + 1);
  std::size_t bytes = 0;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    bytes += most_bytes_of(rows[index]);
    if (index == kRowsAtOnce || (index != 0 && bytes > kAnswerBytes)) {
      add_text(answer, "more_after", rows[index - 1].id);
      return;
    }
    rte_tel_data* fields = rte_tel_data_alloc();
    if (fields == nullptr) {
      throw std::bad_alloc();
    }
    rte_tel_data_start_dict(fields);
    add_fields(fields, rows[index]);
    rte_tel_data_add_dict_container(answer, rows[index].id.c_str(), fields, 0);
  }
}

void begin_capture(std::string_view /*command*/, std::string_view rest, rte_tel_data* /*answer*/) {
  CaptureLimits limits;
  for (std::uint64_t* limit : {&limits.packet_bytes, &limits.file_bytes}) {
    if (const std::size_t comma = rest.find(','); !rest.starts_with('/') && comma != rest.npos) {
      *limit = parse_size(rest.substr(0, comma));
      rest.remove_prefix(comma + 1);
    }
  }
  if (!rest.starts_with('/')) {
    throw Error(Status::invalid_argument, "write [PACKET_BYTES,[FILE_BYTES,]]/ABSOLUTE/PATH");
  }
  start_capture(std::string(rest), limits);
}

void end_capture(std::string_view /*command*/, std::string_view /*rest*/, rte_tel_data* answer) {
  add_fields(answer, stop_capture());
}

void set_log(std::string_view /*command*/, std::string_view level, rte_tel_data* /*answer*/) {
  if (!link::set_log_level(level)) {
    throw Error(Status::invalid_argument, fmt::format("the level must be {}", link::kLogLevels));
  }
}

template <auto kRun>
void add_command(std::string_view name, const char* help) {
  const auto guarded = [](const char* command, const char* rest, rte_tel_data* answer) {
    rte_tel_data_start_dict(answer);
    try {
      kRun(command, rest != nullptr ? rest : "", answer);
    } catch (const std::exception& error) {
      add_text(answer, "error", error.what());
    }
    return 0;
  };
  rte_telemetry_register_cmd(fmt::format("{}{}", kRoot, name).c_str(), guarded, help);
}

}  // namespace

void register_telemetry() {
  for (const char* subject : kSubjects) {
    add_command<show>(subject, "Returns rows by id. Parameter: the last answer's more_after");
  }
  add_command<begin_capture>(
      "capture/start", "Writes a new pcapng file. Parameters: [PACKET_BYTES,[FILE_BYTES,]]PATH");
  add_command<end_capture>("capture/stop", "Finishes the pcapng file. Takes no parameters");
  add_command<set_log>("log_level", "Sets the level of lib.tern. Parameter: a level, such as info");
}

}  // namespace tern::lcore
